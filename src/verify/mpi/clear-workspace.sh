#!/bin/bash
# Ends the processes that `find_tagged` finds, and removes the job's folder. It fails if any is left.
declare folder

pids=
# A trial of the doctor's names a tagged process in its mount namespace. The descriptor keeps that namespace's number ours.
namespace=''
if read -r holder 2>/dev/null <"$folder/namespace" && find_tagged && [[ "$pids " == *" $holder "* ]]; then
  [[ /proc/$holder/ns/mnt -ef /proc/$$/ns/mnt ]] || exec {namespace}<"/proc/$holder/ns/mnt"
fi
for signal in TERM 0 0 0 0 0 KILL KILL KILL KILL KILL 0; do
  find_tagged
  [ -z "$namespace" ] || for process in /proc/[0-9]*; do
    [[ ! $process/ns/mnt -ef /proc/self/fd/$namespace ]] || pids+=" ${process#/proc/}"
  done
  [ -n "$pids" ] || break
  # shellcheck disable=SC2086 # A list of process ids.
  kill -s $signal $pids 2>/dev/null
  sleep 0.2
done
rm -rf --one-file-system "$folder" && [ -z "$pids" ]
