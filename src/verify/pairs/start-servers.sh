#!/bin/bash
# Functions that start the servers of pair tests: call `launch` and `await` for each, and then `hold`.
# They print two fields for each server, its output and its state, and then the holder's process id.
# A server has to outlive the script, so it leaves the script's job, and `timeout` gives it a process group and a limit
# of its own. Its output waits in a pipe that the holder, a `sleep`, keeps open: there is no file to leave behind.
declare tag lifetime start_seconds

sockets=$(</proc/net/tcp)
[ ! -e /proc/net/tcp6 ] || sockets+=$(</proc/net/tcp6)
ports=() pids=() pipes=() holder=
detach() { unset PROVISION_JOB; PROVISION_VERIFY=$tag exec "$@"; }

# launch FIRST_PORT COMMAND...
launch() {
  local port hex pipe
  for ((port = $1; ; port++)); do
    printf -v hex %04X "$port"
    [[ $sockets =~ :$hex\ 0+:0000\ 0A ]] || break
  done
  # The next server must not take it too.
  sockets+=" :$hex 0:0000 0A"
  exec {pipe}< <(detach timeout -k 2 "$lifetime" stdbuf -oL "${@:2}" -p "$port" </dev/null 2>&1)
  ports+=("$port") pids+=("$!") pipes+=("$pipe")
}

# await INDEX TEXT_WHEN_LISTENING
await() {
  local line status
  while IFS= read -r -t "$start_seconds" -u "${pipes[$1]}" line || { status=$(($? > 128 ? 124 : 1)); false; }; do
    printf '%s\n' "$line"
    [[ $line == *"$2"* ]] || continue
    printf '\0listening %s %s %s\0' "${ports[$1]}" "${pids[$1]}" "${pipes[$1]}"
    holder=wanted
    return
  done
  ((status == 1)) || kill "${pids[$1]}"
  printf '%s\0%s\0' "$line" "$status"
}

hold() {
  # shellcheck disable=SC2016 # The inner shell expands them.
  [ -z "$holder" ] || read -r holder < <(detach setsid sh -c 'echo $$; exec sleep "$0"' "$lifetime" </dev/null 2>&1)
  printf '%s\0' "${holder:-0}"
}
