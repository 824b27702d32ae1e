#!/bin/bash
# Functions for a node's own health check. A test that fails says why with `bad`, and `finish` prints the one line.
declare slurm_folder error_counters

export LC_ALL=C PATH=${slurm_folder:+$slurm_folder:}/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
state=/run/provision-health-check
read -r uptime _ </proc/uptime
uptime=${uptime%.*}
device='' port='' place='' problems='' warnings='' ports=0 gbps=0 counts="uptime $uptime"$'\n'
declare -A earlier=() asked=()
while read -r key value; do earlier[$key]=$value; done 2>/dev/null <$state
addresses=$(ip -o -4 address show)

bad() { problems+="; $place: $*"; }
read_port() { value=''; read -r value 2>/dev/null <"/sys/class/infiniband/$device/ports/$port/$1"; }

# check_port NUMBER LEAST_GBPS ETHERNET_INTERFACE: the later tests of this port are pointless if it fails.
check_port() {
  port=$1 place=$device:$1 ports=$((ports + 1))
  read_port state
  [[ $value == *ACTIVE ]] || { value=${value#*: }; bad "${value:-missing}, expected ACTIVE"; return 1; }
  read_port rate
  gbps=${value%%[ .]*}
  # Old kernels round an Ethernet port's rate to InfiniBand's names.
  [[ ! $3 ]] || { read -r value <"/sys/class/net/$3/speed" && gbps=$((value / 1000)); } 2>/dev/null
  ((gbps >= ${2%.*})) || bad "$gbps Gb/s, expected $2"
  return 0
}

# check_address ADDRESS MTU
check_address() {
  local netdev
  [[ $addresses =~ [0-9]+:\ ([^ ]+)\ +inet\ "$1"/ ]] || { bad "no interface has $1"; return; }
  netdev=${BASH_REMATCH[1]} value=''
  read -r value 2>/dev/null <"/sys/class/net/$netdev/carrier"
  [ "$value" = 1 ] || bad "$netdev has no carrier"
  read -r value <"/sys/class/net/$netdev/mtu"
  [[ ! $2 || $value == "$2" ]] || bad "$netdev has MTU $value, expected $2"
}

# check_manager FABRIC: a port stays active when the manager ends, so it is asked. It only warns, as every node would fail.
check_manager() {
  [[ -w /dev/infiniband && ! $warnings && ! ${asked[$1]} ]] && hash sminfo 2>/dev/null || return 0
  asked[$1]=yes
  [[ $(timeout 0.7 sminfo -C "$device" -P "$port" -t 200 2>&1) == *SMINFO_MASTER* ]] || warnings="$place: no subnet manager answers"
}

# Each of error_counters is FILE:KIND:LEAST_GROWTH since the last check. The standards allow a wrong bit in each terabit.
check_errors() {
  local counter key least terabits=$((gbps * (uptime - ${earlier[uptime]:-$uptime}) / 1000))
  for counter in "${error_counters[@]}"; do
    { read_port "${counter%%:*}" && [[ $value =~ ^[0-9]+$ ]]; } || continue
    key=$place/${counter%%:*} least=${counter##*:}
    [[ $counter != *:bits:* ]] || least=$((least + terabits))
    counts+="$key $value"$'\n'
    ((value - ${earlier[$key]:-$value} < least)) || bad "${key##*/} grew by $((value - ${earlier[$key]}))"
  done
}

check_access() {
  local file name
  for file in /sys/class/infiniband_verbs/uverbs*; do
    { read -r name <"$file/ibdev" && [ "$name" = "$device" ]; } 2>/dev/null || continue
    file=/dev/infiniband/${file##*/}
    [[ $(stat -c %A /dev/infiniband "$file" 2>/dev/null) == d????????x?c??????rw? ]] || bad "users cannot open $file"
    return
  done
  bad 'programs have no device file for it'
}

# slurmd runs the check as it starts, when the ports may still be coming up. An admin's own reason for a drain stays.
drain() {
  local node=${SLURMD_NODENAME:-${HOSTNAME%%.*}} seen
  { ((uptime >= 300)) && seen=$(timeout 20 sinfo -h -n "$node" -o %T); } || return
  [[ $seen =~ drain|down ]] ||
    timeout 20 scontrol update NodeName="$node" State=DRAIN Reason="provision: ${problems#; }"
}

finish() {
  # A run by hand leaves the growth for the next regular one to see.
  [[ -t 1 && -e $state ]] || { umask 022; printf %s "$counts" >$state; } 2>/dev/null
  [[ $problems || ! $warnings ]] || { echo "WARNING: $warnings"; exit 0; }
  [ -n "$problems" ] || { echo "OK: $ports RDMA port$( ((ports == 1)) || echo s) in order"; exit 0; }
  echo "FAILED: ${problems#; }"
  [[ $1 != --drain ]] || drain >/dev/null
  exit 1
}
