#!/bin/bash
# The root shell that a session holds. It only ever waits for the controller, so it sees a stop, an end of file or a
# silence at once. Each script gets two forks and no exec: one runs it in its own process group, and the other then
# prints the script's marker on both streams. Nothing here needs a writable disk.
# Scripts inherit its variables, hence their prefix. Comments must have lines of their own: they are not sent.
# shellcheck disable=SC2086 # Unquoted values are numbers, or lists of process ids that must be split.
# shellcheck disable=SC1007 # `a= b=` empties both.
declare _p_silence_seconds

export LC_ALL=C PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:$PATH
unset PROVISION_JOB CDPATH TMOUT BASH_ENV _p_program
umask 022; cd /; set --
exec 3>&2 2>/dev/null
_p_locks= _p_tag= _p_script= _p_keep= _p_input=/dev/null
_p_mark() { echo "$1 $2"; echo "$1" >&3; }
_p_unlock() { local fd; for fd in $_p_locks; do [[ $fd == "$_p_keep" ]] || eval "exec $fd>&-"; done; }

# Ends the processes in $1, those tagged $2, and all their descendants and process groups.
_p_end() {
  local tag=$2 round file line pid more alive doomed=() parent group
  for pid in $1; do doomed[pid]=1; done
  for ((round = 0; round < 14; round++)); do
    # Reading the environment of a process that is stuck in the kernel can block.
    [[ $tag ]] && while read -rt 5 file || { (($? > 128)) && tag=; false; }; do
      doomed[${file//[^0-9]}]=1
    done < <(
      _p_unlock; exec grep --line-buffered -lszxF "PROVISION_JOB=$tag" /proc/[0-9]*/environ </dev/null 3>&-)
    parent=() group=() alive= more=1
    for file in /proc/[0-9]*/stat; do
      line=; read -rd '' line <"$file"
      # A setsid that has forked is about to leave the group, and is meant to survive.
      [[ $line && $line != *') Z '* && $line != *' (setsid) R '* && $line != *' (setsid) D '* ]] || continue
      pid=${line%% *} line=${line##*) ? }
      parent[pid]=${line%% *} line=${line#* }
      group[pid]=${line%% *}
    done
    while [[ $more ]]; do
      more= alive=
      for pid in "${!parent[@]}"; do
        [[ ! ${doomed[pid]} && ${doomed[parent[pid]]}${doomed[group[pid]]} ]] && doomed[pid]=1 more=1
        [[ ${doomed[pid]} ]] && alive+=" $pid"
      done
    done
    [[ $alive ]] || return
    if ((round == 0)); then kill -TERM $alive; elif ((round >= 10)); then kill -KILL $alive; fi
    sleep 0.1
  done
}

# With a time limit, `read` makes two system calls for each byte. So a second process hears of each request, and ends
# this one after a silence. Subshells do not inherit its pipe.
# A step of the node's clock, as NTP makes after a boot, ends one wait early. So a silence takes two waits in a row.
coproc _p_watchdog {
  exec 3>&-
  half=$((_p_silence_seconds / 2))
  while read -rt $half || read -rt $half || { (($? > 128)) && kill $$; false; }; do :; done
}
disown

# shellcheck disable=SC2154 # login.ts sets _p_carrier where sudo needs a terminal.
trap 'trap "" HUP PIPE TERM; [[ $_p_tag ]] && _p_end "$(jobs -rp)" "$_p_tag"; [[ $_p_carrier ]] && kill $_p_carrier' EXIT
# From version 5 on, bash does not get through the trap above when a signal itself ends it.
trap exit HUP PIPE TERM
while read -r _p_request _p_word && echo >&"${_p_watchdog[1]}"; do
  case $_p_request in
    text)
      IFS= read -rN $_p_word _p_piece || exit
      _p_script+=$_p_piece _p_piece= ;;
    here) eval "$_p_script"; _p_script= ;;
    input) _p_input=/proc/$_p_word/fd/0 _p_feeder=$_p_word ;;
    run)
      _p_tag=$_p_word
      set -m
      (
        _p_unlock
        exec <$_p_input || { _p_mark "$_p_tag:end" no-input; exit; }
        [[ $_p_input == /dev/null ]] || kill $_p_feeder
        set -m
        (set +m; export PROVISION_JOB=$_p_tag; exec 2>&3 3>&-; eval "$_p_script") <&0 &
        set +m
        _p_job=$!
        wait $_p_job
        _p_status=$?
        kill -0 -- -$_p_job && _p_end $_p_job
        _p_mark "$_p_tag:end" $_p_status
      ) &
      set +m
      _p_script= _p_keep= _p_input=/dev/null ;;
    stop) _p_end "$(jobs -rp)" "$_p_tag"; _p_tag=; _p_mark "$_p_word:stopped" ;;
    done) _p_tag=; jobs >/dev/null ;;
    mark) _p_mark "$_p_word" ;;
  esac
done
exit
