#!/bin/bash
# Functions that put suspects right for this process and its children. It must have a mount namespace of its own.
# They write only to a tmpfs, which is then laid over the node's folder, so the node's own files are never opened for writing.
declare account scratch

{ mkdir -m 700 "$scratch" && mount -n -t tmpfs -o mode=700,nosuid trial "$scratch"; } || exit 125
layers=0

# The job user may swap a folder for a link at any time, so we stand in it while we work.
begin_layer() {
  top=$1 layer=$scratch/$((++layers))
  cd -P -- "$top" && [ "$PWD" = "$top" ] && mkdir "$layer" "$layer.work" && like_original "$layer" .
}
end_layer() { mount -n --no-canonicalize -t overlay -o "lowerdir=.,upperdir=$layer,workdir=$layer.work" trial .; }

like_original() { [ ! -d "$2" ] || { chown --reference="$2" -- "$1" && chmod --reference="$2" -- "$1"; }; }

# Sets $copy to the path's place in the layer, and makes its folders.
place() {
  local rest=${1#"$top"} folder=''
  [[ $1/ == "$top"/* && $rest/ != */../* && $rest/ != */./* ]] || return
  while [[ $rest == /*/* ]]; do
    rest=${rest#/} folder+=/${rest%%/*} rest=/${rest#*/}
    [ ! -L "$layer$folder" ] || return
    [ -d "$layer$folder" ] || { mkdir "$layer$folder" && like_original "$layer$folder" ".$folder"; } || return
  done
  copy=$layer$folder$rest
  [ ! -L "$copy" ]
}

# Each takes PATH MODE OWNER first, or only PATH.
give() { chown -h -- "$2" "$copy" && chmod -- "$1" "$copy"; }
put_file() { place "$1" && base64 -d >"$copy" && give "$2" "$3"; }
put_folder() { place "$1" && mkdir -p "$copy" && give "$2" "$3"; }
put_device() { place "$1" && [ -c "$1" ] && cp -a -- "$1" "$copy" && give "$2" "$3"; }
put_link() { place "$1" && ln -sT -- "$2" "$copy"; }
hide() { place "$1" && mknod "$copy" c 0 0; }
# The copy of a file that the user cannot read is kept only if it has the CHECKSUM of one that is public elsewhere.
put_copy() {
  place "$1" || return
  if [ -z "$4" ]; then runuser -u "$account" -- cat -- "$1" >"$copy"
  else cat -- "$1" >"$copy" && [ "$(sha256sum <"$copy")" = "$4  -" ]
  fi || { rm -f -- "$copy"; return 1; }
  give "$2" "$3"
}

leave_cgroup() {
  local file
  for file in /sys/fs/cgroup/{.,devices,memory,pids,cpuset,cpu,rdma}/cgroup.procs; do [ ! -e "$file" ] || echo $$ >"$file"; done
}
raise_limit() { prlimit --pid $$ "--$1=$2:" || prlimit --pid $$ "--$1=$2"; }
set_in_own_ipc() { [[ ! /proc/$$/ns/ipc -ef /proc/1/ns/ipc ]] && echo "$2" >"$1"; }
fresh_mount() { mount -n -t tmpfs -o mode=1777 trial "$1"; }
# With `bind`, only this namespace's view of the mount changes.
allow_on_mount() { mount -n -o "remount,bind,$2" "$1"; }
