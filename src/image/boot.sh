#!/bin/bash
# Functions with which a node that has booted the image finds out who it is, and sets itself up.
declare node_names wait_seconds

shopt -s nullglob
devices=() netdevs=() taken=' ' failed=0 node=''

complain() { echo "$*" >&2; failed=1; }
has_line() { grep -qsx -- "$2" "$1"; }

# The name may come from DHCP.
find_node() {
  local host alike
  for ((; SECONDS < wait_seconds; )); do
    read -r host </proc/sys/kernel/hostname
    alike=()
    for node in "${node_names[@]}"; do
      [[ $host != "$node" ]] || return 0
      [[ ${host%%.*} != "${node%%.*}" ]] || alike+=("$node")
    done
    if ((${#alike[@]} == 1)); then node=${alike[0]}; return 0; fi
    sleep 1
  done
  complain "the host name $host is not among the nodes of this image. Add it to the inventory, and run provision apply --image again"
  return 1
}

# Sets $netdev to the port's own interface.
interface_of() {
  local folder
  netdev=''
  if has_line "$1/link_layer" Ethernet; then read -r netdev <"$1/gid_attrs/ndevs/0"; return; fi
  for folder in "${1%/ports/*}"/device/net/*; do
    if [ ! -e "$folder/parent" ] && has_line "$folder/dev_port" $((${1##*/} - 1)); then netdev=${folder##*/}; fi
  done
} 2>/dev/null

# fits PORT_FOLDER LINK_LAYER DEVICE PCI GUID NETDEV
fits() {
  local card=${1%/ports/*}
  [[ $taken != *" $1 "* && ! -e $card/parent ]] && has_line "$1/link_layer" "$2" || return
  [[ -z $3 || ${card##*/} == "$3" ]] || return
  [ -z "$4" ] || has_line "$card/device/uevent" "PCI_SLOT_NAME=$4" || return
  [ -z "$5" ] || has_line "$1/gids/0" ".*:$5" || return
  interface_of "$1"
  [[ -z $6 || $6 == "$netdev" || -e /sys/class/net/$6/lower_$netdev ]]
}

# find_port INDEX LINK_LAYER PORT NEEDS_INTERFACE DEVICE PCI GUID NETDEV
find_port() {
  local port fitting linked
  while :; do
    udevadm settle --timeout=30
    fitting=() linked=()
    for port in /sys/class/infiniband/*/ports/"$3"/; do
      fits "${port%/}" "$2" "${@:5}" || continue
      fitting+=("${port%/}")
      ! has_line "$port/phys_state" '.*LinkUp' || linked+=("${port%/}")
    done
    ((${#fitting[@]} < 2)) || fitting=("${linked[@]}")
    if ((${#fitting[@]} == 1)) && { interface_of "${fitting[0]}"; [[ $netdev || -z $4 ]]; }; then break; fi
    if ((SECONDS >= wait_seconds)); then
      complain "${#fitting[@]} $2 ports fit HCA $(($1 + 1)) of $node, expected one with an interface. Give the HCA its pci and port in the inventory"
      return
    fi
    sleep 1
  done
  port=${fitting[0]%/ports/*}
  devices[$1]=${port##*/} netdevs[$1]=$netdev taken+="${fitting[0]} "
}

# put_file PATH MODE TEXT
put_file() { install -D -m "$2" /dev/null "$1" && printf %s "$3" >"$1"; }

# run SUMMARY SCRIPT: a part that fails does not stop the others.
run() {
  local script=$2 at status
  for at in "${!devices[@]}"; do
    [[ ${devices[at]}${netdevs[at]} != *[^[:alnum:]_.-]* ]] || continue
    script=${script//@d$at@/${devices[at]}} script=${script//@n$at@/${netdevs[at]}}
  done
  if [[ $script =~ @[dn][0-9]+@ ]]; then complain "cannot $1: a port was not found"; return; fi
  (set -e; eval "$script")
  status=$?
  ((status == 0)) || complain "cannot $1: exit status $status"
}

run_parts() {
  local part
  # shellcheck source=/dev/null
  for part in "$1"/*.sh; do . "$part"; done
  exit $failed
}
