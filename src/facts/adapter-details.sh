#!/bin/bash
# Prints the CPUs near each device, its PCIe bridges, the versions of the cards' modules, the diagnostics that are
# installed, and whether there is a GPU.
# shellcheck disable=SC2168 # A probe is the body of a function.
declare fabric_tools

local device numa value module tool bridge link file
for device in /sys/class/infiniband/*; do
  for bridge in "$device"/device/..{,/..,/../..,/../../..,/../../../..,/../../../../..,/../../../../../..}; do
    link=
    while read -r value; do [[ $value != PCI_SLOT_NAME=* ]] || link=${value#*=}; done <"$bridge/uevent"
    [ -n "$link" ] || break
    for file in {current,max}_link_{speed,width}; do value=''; read -r value <"$bridge/$file"; link+=$'\t'$value; done
    printf 'bridge\t%s\t%s\n' "${device##*/}" "$link"
  done
  read -r numa <"$device/device/numa_node" && [ "$numa" -ge 0 ] &&
    read -r value <"$device/device/local_cpulist" && taskset -c "$value" true &&
    printf 'cpus\t%s\t%s\n' "${device##*/}" "$value"
done
for module in /sys/module/{mlx4_core,mlx5_core}; do
  read -r value <"$module/version" && printf 'driver\t%s\t%s\n' "${module##*/}" "$value"
done
[[ ! -e /dev/nvidiactl && ! -e /dev/kfd ]] || echo gpu
for tool in "${fabric_tools[@]}"; do type -P "$tool" >/dev/null && printf 'tool\t%s\n' "$tool"; done
