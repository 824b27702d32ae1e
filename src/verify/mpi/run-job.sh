#!/bin/bash
# Runs the launcher as the job user, and prints its output. Exits with 124 when it was too slow, or silent for too long.
declare job_tag job_command job_folder job_seconds silence_seconds stays_when_silent

export PROVISION_VERIFY=$job_tag
# `timeout` gives the job a process group of its own, so without our script's mark it outlives us and can be looked at.
[ -z "$stays_when_silent" ] || unset PROVISION_JOB
# The output goes to a file: the ssh clients of a hung launcher would keep a pipe open.
timeout -k 3 "$job_seconds" "${job_command[@]}" </dev/null >"$job_folder/output" 2>&1 &
job=$!
cd "$job_folder" || exit
{
  for ((quiet = 0; quiet < silence_seconds; quiet++)); do
    : >seen
    sleep 1
    [[ ! output -nt seen ]] || quiet=-1
    # clear-workspace.sh finds the launcher's own files by its process id.
    [ -s launcher ] || { read -rd ' ' pid <"/proc/$job/task/$job/children" && echo "$pid" >launcher; }
  done
  : >silent
  [ -n "$stays_when_silent" ] || kill $job
} &>/dev/null &
[ -z "$stays_when_silent" ] || while kill -0 $job 2>/dev/null && [ ! -e silent ]; do sleep 0.3; done
[ -e silent ] || wait $job
status=$?
kill $! 2>/dev/null
[ ! -e silent ] || status=124
cat output
exit $status
