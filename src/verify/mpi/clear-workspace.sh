#!/bin/bash
# Ends the processes that `find_tagged` finds, and removes the job's folders. It fails if any process is left.
declare folder

pids=
# A trial of the doctor's names a tagged process in its mount namespace. The descriptor keeps that namespace's number ours.
namespace=''
find_tagged
if read -r holder 2>/dev/null <"$folder/namespace" && [[ "$pids " == *" $holder "* ]]; then
  [[ /proc/$holder/ns/mnt -ef /proc/$$/ns/mnt ]] || exec {namespace}<"/proc/$holder/ns/mnt"
fi
# Open MPI removes its session folder only if it ends by itself. Its processes say where that is.
session='/[^ =:;]*/((ompi\.[^/ ]+/(pid|jf)|prte\.[^/ ]+/dvm|ompi)\.[1-9][0-9]*|(prterun|prted)\.[^/ ]+\.[0-9]+\.[0-9]+)'
sources=()
for pid in $pids; do sources+=("/proc/$pid/maps" "/proc/$pid/environ"); done
mapfile -t -d '' sessions < <(grep -hosEz "$session" /dev/null "${sources[@]}")
# A launcher that was killed, or a daemon that has started no rank, is known only by its process id.
for pid in $pids $(grep -sx -D skip -m 1 '[0-9]\+' "$folder/job/launcher"); do
  for session in "/tmp/ompi.$pid" /tmp/ompi.*/"pid.$pid"; do [ ! -d "$session" ] || sessions+=("$session"); done
done

for signal in TERM 0 0 0 0 0 KILL KILL KILL KILL KILL 0; do
  [ $signal = TERM ] || find_tagged
  [ -z "$namespace" ] || for process in /proc/[0-9]*; do
    [[ ! $process/ns/mnt -ef /proc/self/fd/$namespace ]] || pids+=" ${process#/proc/}"
  done
  [ -n "$pids" ] || break
  # shellcheck disable=SC2086 # A list of process ids.
  kill -s $signal $pids 2>/dev/null
  sleep 0.2
done
# The job user's processes named these, so root's rights must not apply.
if [[ ${sessions[0]} ]] && read -r uid gid < <(stat -c '%u %g' "$folder/job"); then
  as_user=(setpriv --reuid "$uid" --regid "$gid" --clear-groups)
  declare -A seen
  for session in "${sessions[@]}"; do
    [[ ! ${seen[$session]} && -d $session ]] || continue
    seen[$session]=1
    # A lasting daemon of the user's has served the job, and still needs its folder.
    [[ $session =~ /((pid|dvm|ompi)\.([0-9]+)|prte[^/]*\.([0-9]+)\.[0-9]+)$ ]] &&
      [ -s "/proc/${BASH_REMATCH[3]}${BASH_REMATCH[4]}/exe" ] && continue
    ! grep -qsF -- "$session/" /proc/[0-9]*/maps || continue
    "${as_user[@]}" rm -rf --one-file-system -- "$session"
    [[ ! $session =~ /(pid|jf|dvm)\.[0-9]+$ ]] || "${as_user[@]}" rmdir -- "${session%/*}"
  done
fi 2>/dev/null
rm -rf --one-file-system "$folder" && [ -z "$pids" ]
