#!/bin/bash
# Runs these tests in the job user's shell. Each one's output stands between two lines that start with the mark.
declare tests mark devices daemons job_folder c_source_file job_command

test_device() {
  local device
  type -P ibv_devinfo >/dev/null || return 0
  for device in "${devices[@]}"; do ibv_devinfo -d "$device" >/dev/null || return; done
}
test_ucx() {
  type -P ucx_info >/dev/null || return 0
  local said
  # Our module gives ranks their settings through mpi-env.
  said=$("$(type -P mpi-env || echo env)" ucx_info -d 2>&1)
  grep -E '^[^#]|< failed' <<<"$said"
  [[ $said =~ Transport:\ (rc|dc|ud)_ ]] || { echo 'ucx_info -d lists no RDMA transport'; return 1; }
}
# Daemons have no common flag that succeeds, so only the statuses of the shell, the loader and a signal count.
test_daemon() {
  local name said
  for name in "${daemons[@]}"; do
    type -P "$name" >/dev/null || continue
    said=$("$name" --help 2>&1)
    (($? < 126)) || { echo "$said"; return 1; }
    return 0
  done
  echo "PATH has no ${daemons[*]}"
  return 1
}
test_compile() { mpicc -std=c99 -o "$job_folder/mpi-check" "$c_source_file"; }
test_alone() { "${job_command[@]}"; }

for name in "${tests[@]}"; do
  printf '\n%s begin %s\n' "$mark" "$name"
  "test_$name" </dev/null 2>&1
  printf '\n%s end %s %s\n' "$mark" "$name" $?
done
