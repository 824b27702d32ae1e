#!/bin/bash
# Run as root: defines `peek_key USER HOME`, which prints what read-key.sh would without becoming the user.
# It fails unless all is as we left it. In place of the public key it prints the start of the key file, which holds
# that key and nothing private.
declare key_file

peek_key() {
  local text seen
  cd -P "$2" && [[ -f $key_file && ! -L $key_file && ! -L .ssh ]] || return
  {
    seen=$(exec stat -L -c '%U %a %F' . .ssh /proc/self/fd/7)
    [[ $seen == "$1 7"??" directory"$'\n'"$1 7"??" directory"$'\n'"$1 600 regular file" ]] || return
    IFS= read -r -N 512 -u 7 text
  } 7<"$key_file" || [ -n "$text" ] || return
  text=${text//$'\n'/}
  # As ssh-keygen writes an ed25519 key that has our comment and no passphrase.
  # The two words are left open, since --verbose shows this script and a log should not seem to hold a key.
  [[ $text == '-----BEGIN OPENSSH '???????????'-----b3BlbnNzaC1rZXktdjEAAAAABG5vbmUAAAAEbm9uZQAAAAAAAAABAAAAMwAAAAtzc2gtZW'* ]] || return
  [[ ${text:35:324} != *[^A-Za-z0-9+/=]* && ${text:359} == '-----END OPENSSH '???????????'-----' ]] || return
  printf '%s\t%s\t%s\t\t%s\n' "$1" "$PWD" yes "${text:35:128}"
}
