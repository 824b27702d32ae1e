#!/bin/bash
# Defines the functions that write-files.ts calls to replace or remove files. `locate` picks the file for the others.
# A draft's name is fixed for each node, so that the next run clears what a power cut left.
declare folder_mask

set -e -o pipefail

# locate PATH CHECKSUMS: the file must have one of the checksums when its turn comes, unless none is given.
locate() {
  target=$1 expected=$2 folder=${1%/*}
  while [[ $folder && ! -e $folder && ! -L $folder ]]; do folder=${folder%/*}; done
  [[ ! -L $target && -d $folder/ ]] || target=$(readlink -m -- "$target")
  folder=${target%/*}
}

assert_unedited() {
  local seen=absent
  [ -n "$2" ] || return 0
  [ ! -e "$1" ] || seen=$(sha256sum <"$1")
  [[ ,$2, == *,"$seen",* ]] || { echo "$1 was edited after it was read; run the command again" >&2; exit 1; }
}

remove_target() {
  assert_unedited "$target" "$expected"
  rm -f -- "$target"
}

begin_drafts() {
  targets=() expectations=() drafts=() folders=() created=()
  # A script that is being ended may be signalled twice, and the second must not stop it from clearing up.
  trap 'trap "" HUP TERM; rm -f -- "${drafts[@]}"' EXIT
}

draft() {
  draft=$folder/.${target##*/}.provision-$HOSTNAME
  targets+=("$target") expectations+=("$expected") drafts+=("$draft") folders+=("$folder/")
  umask "$folder_mask"
  [ -d "$folder/" ] || mkdir -p -- "$folder"
  umask 077
  [ ! -e "$draft" ] || rm -f -- "$draft"
  printf %b "$1" >"$draft"
  if [ -e "$target" ]; then
    cp --attributes-only --preserve=all --no-preserve=timestamps -- "$target" "$draft"
    # Only root can give the draft to another user.
    if [[ $EUID != 0 && ! -O $target && $(stat -c %u -- "$target") != "$(stat -c %u -- "$draft")" ]]; then
      echo "$target belongs to $(stat -c %U -- "$target"), and is written as $(id -un). Give it to $(id -un) with chown" >&2
      exit 1
    fi
  else
    created+=("$folder/" "$target")
  fi
}

commit_drafts() {
  sync -- "${drafts[@]}"
  # Only now, as a sync can take long.
  for at in "${!drafts[@]}"; do assert_unedited "${targets[at]}" "${expectations[at]}"; done
  for at in "${!drafts[@]}"; do
    # Two paths may lead to one file, whose draft is then gone at its second turn.
    [ ! -e "${drafts[at]}" ] || mv -fT -- "${drafts[at]}" "${targets[at]}"
  done
  trap - EXIT
  if [[ ${created[0]} && -e /sys/fs/selinux/enforce ]]; then restorecon -- "${created[@]}" || true; fi
  sync -- "${folders[@]}"
}

prune_up_to() {
  top=$(readlink -m -- "$1")
  folder=$(readlink -m -- "$folder/")
  while [[ $folder/ == "$top"/* ]] && rmdir -- "$folder" 2>/dev/null; do folder=${folder%/*}; done
}
