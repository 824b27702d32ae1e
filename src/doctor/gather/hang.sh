#!/bin/bash
# Prints what the processes of `find_tagged` and their descendants wait for, who is at the other end, and what takes the CPUs.
declare most_backtraces

pids=
find_tagged
declare -A ours=() children=()
while read -r pid parent; do children[$parent]+=" $pid"; done < <(ps -eo pid=,ppid=)
add() { local pid; for pid; do [[ ${ours[$pid]} ]] || { ours[$pid]=1; read -ra below <<<"${children[$pid]}"; add "${below[@]}"; }; done; }
read -ra tagged <<<"$pids"
add "${tagged[@]}"

# Names a process that is not the job's, with its unit.
outsider() {
  local name unit
  { [[ $1 && ! ${ours[$1]} ]] && read -r name <"/proc/$1/comm"; } || return
  unit=$(grep -om 1 '[^/]*\.service' "/proc/$1/cgroup")
  echo "$name (process $1${unit:+, $unit})"
}
pid_in() { [[ $1 =~ pid=([0-9]+) ]] && echo "${BASH_REMATCH[1]}"; }

tcp=$(ss -Htanp) unix=$(ss -Hxp)
traced=0
for pid in "${!ours[@]}"; do
  { read -r name <"/proc/$pid/comm" && read -r line <"/proc/$pid/stat"; } || continue
  state=${line##*) } state=${state:0:1}
  wchan=$(<"/proc/$pid/wchan")
  # Parents only wait for their children, and the others are our own.
  [[ $state != Z && $wchan != do_wait && ! $name =~ ^(timeout|runuser|grep|tee|head)$ ]] || continue
  [[ $name != sleep || ! " $pids " == *" $pid "* ]] || continue
  read -r _ first second _ <"/proc/$pid/syscall"
  target='' holder=''
  if [[ $first == *ffffff9c ]]; then
    # A call with AT_FDCWD has a path as its second argument.
    IFS= read -rd '' target < <(dd if="/proc/$pid/mem" iflag=skip_bytes skip=$((second)) bs=256 count=1)
  elif [[ $state != R && $first == 0x* && ! $wchan =~ poll|select|futex|sleep|sig|pause ]]; then
    target=$(readlink "/proc/$pid/fd/$((first))")
    [[ ! $target || $target == socket:* || $target == /dev/* ]] || for other in /proc/[0-9]*/fd/*; do
      [[ $other -ef /proc/$pid/fd/$((first)) ]] && other=${other#/proc/} && holder=$(outsider "${other%%/*}") && break
    done
  fi
  printf 'process\t%s\t%s\t%s\t%s\t%s\t%s\n' "$pid" "$name" "$state" "$wchan" "${target//[[:cntrl:]]/ }" "$holder"

  while read -r status _ _ own peer users; do
    [[ $users == *"pid=$pid,"* && $status != LISTEN ]] || continue
    holder=''
    # A connection that was never accepted belongs to the listener.
    [[ ${peer%:*} != "${own%:*}" && $peer != 127.* ]] ||
      holder=$(outsider "$(pid_in "$(grep -E "^LISTEN +\S+ +\S+ +\S+:${peer##*:} " <<<"$tcp")")")
    [[ ! $holder && $status != SYN-SENT ]] || printf 'socket\t%s\t%s\t%s\n' "$pid" "$peer" "$holder"
  done <<<"$tcp"
  while read -r _ _ _ _ _ _ _ inode users; do
    [[ $users == *"pid=$pid,"* ]] || continue
    read -r _ _ _ _ path _ _ _ users < <(grep -E " $inode +\S+ +[0-9]+ " <<<"$unix") || continue
    [[ $path != '*' ]] && holder=$(outsider "$(pid_in "$users")") && printf 'socket\t%s\t%s\t%s\n' "$pid" "$path" "$holder"
  done <<<"$unix"

  if [[ $name =~ ^(ssh.*|bash|sh|cat|sleep)$ || $state == D ]] || ((traced++ >= most_backtraces)); then continue; fi
  if type -P eu-stack >/dev/null; then DEBUGINFOD_URLS='' timeout 10 eu-stack -1 -p "$pid"
  elif type -P gdb >/dev/null; then DEBUGINFOD_URLS='' timeout 10 gdb -nx -batch -iex 'set auto-load off' -p "$pid" -ex bt
  fi | sed -En "s/ in / /; s/^#[0-9]+ +(0x\w+ +)?([[:alpha:]_][^ @]*).*/frame\t$pid\t\2/p" | head -n 8
done

HOME=/nonexistent top -b -n 2 -d 0.5 -w 200 | tac | sed '/PID/Q' | while read -r pid _ _ _ _ _ _ _ share _; do
  ((${share%[.,]*} >= 30)) && holder=$(outsider "$pid") && printf 'busy\t%s\t%s\n' "$holder" "$share"
done
