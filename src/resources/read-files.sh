#!/bin/bash
# Defines `read_files CHECKSUMS PATH...`, which prints two fields for each path, each ended by a NUL.
# With CHECKSUMS 1, what a long file has in common with other nodes' is replaced by its checksum.
# Text is read by the shell itself; only a long file, or one with a NUL, costs a process.
declare largest_file long_file common_from

owner=''

# read_own USER CHECKSUMS PATH: root reads a user's file only if the very file that it has opened is that user's to
# read, so a link shows nobody anything new. Otherwise it prints nothing and fails.
read_own() {
  [ -f "$3" ] && { [ -f /proc/self/fd/7 ] && owner=$1 read_files "$2" /proc/self/fd/7; } 7<"$3"
} 2>/dev/null

read_files() {
  local -A modes sizes
  local checksums=$1 mode size name path folder missing text common sum
  shift
  while IFS=' ' read -r -d '' mode size name && IFS= read -r -d '' path; do
    [[ -z $owner || ( $name == "$owner" && $mode == [4-7]?? ) ]] || return 1
    modes[$path]=$mode sizes[$path]=$size
  done < <(exec stat -L --printf "%a %s ${owner:+%U}"'\0%n\0' -- "$@" 2>/dev/null)
  [[ -z $owner || ${#modes[@]} != 0 ]] || return 1
  for path; do
    mode=${modes[$path]} size=${sizes[$path]}
    if [ ! -e "$path" ]; then
      folder=${path%/*} missing=
      while [ -n "$folder" ] && [ ! -e "$folder" ]; do missing=$folder folder=${folder%/*}; done
      if [ -x "$folder/" ]; then printf 'absent\0%s\0' "$missing"; else printf 'error\0%s\0' "$folder cannot be entered"; fi
    elif [ ! -f "$path" ] || [ ! -r "$path" ]; then printf 'error\0it is not a readable file\0'
    elif ((size > largest_file)); then printf 'error\0%s\0' "it has $size bytes"
    elif IFS= read -r -d '' text <"$path"; then printf 'base64 %s\0%s\0' "$mode" "$(base64 <"$path")"
    elif ((checksums && ${#text} >= long_file)); then
      if [[ $text =~ "$common_from".* ]]; then common=${BASH_REMATCH[0]}; else common=$text; fi
      sum=$(printf %s "$common" | sha256sum)
      printf 'long %s %s\0%s\0' "$mode" "${sum:0:64}" "${text:0:${#text}-${#common}}"
    else printf 'text %s\0%s\0' "$mode" "$text"
    fi
  done
}
