#!/bin/bash
# Prints whether slurmd runs, whether it has a job, and where Slurm's programs are if PATH lacks them.
# shellcheck disable=SC2168 # A probe is the body of a function.

local file name folder
for file in /proc/[0-9]*/comm; do
  read -r name <"$file" || continue
  if [ "$name" = slurmstepd ]; then
    # One without a job's number only holds a cgroup open.
    read -rd '' name <"${file%comm}cmdline"
    [[ $name != *'['* ]] || echo job
  elif [ "$name" = slurmd ]; then
    echo slurmd
    type -P sinfo >/dev/null && continue
    folder=$(readlink "${file%comm}exe")
    folder=${folder%/sbin/*}/bin
    [ ! -x "$folder/sinfo" ] || printf 'programs\t%s\n' "$folder"
  fi
done
