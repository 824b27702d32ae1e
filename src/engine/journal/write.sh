#!/bin/bash
# Defines what writes the journal and a run's record. Each is replaced in one step, and is on disk before any change.
# They are root's alone and lie in a folder of ours, so nothing has to be kept of the old files.
declare folder

set -e
drafts=() targets=()
# A script that is being ended may be signalled twice, and the second must not stop it from clearing up.
trap 'trap "" HUP TERM; rm -f -- "${drafts[@]}"' EXIT
[ -d "$folder/runs" ] || mkdir -p -- "$folder/runs"
umask 077

# Each record has a name of its own, so no later write would clear the draft that a power cut left.
for old in "$folder"/runs/.*.provision-*; do [ ! -e "$old" ] || rm -f -- "$old"; done

# draft PATH TEXT
draft() {
  targets+=("$1") drafts+=("${1%/*}/.${1##*/}.provision-$HOSTNAME")
  printf %s "$2" >"${drafts[-1]}"
}

commit() {
  local at is_new unsynced=()
  sync -- "${drafts[@]}"
  for at in "${!drafts[@]}"; do
    is_new=yes
    [ ! -e "${targets[at]}" ] || is_new=''
    mv -fT -- "${drafts[at]}" "${targets[at]}"
    # The journal must never name a record that is not there.
    if [[ $is_new ]] && ((at + 1 < ${#drafts[@]})); then sync -- "${targets[at]%/*}"; else unsynced+=("${targets[at]%/*}"); fi
  done
  trap - EXIT
  sync -- "${unsynced[@]}"
}
