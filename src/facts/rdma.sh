#!/bin/bash
# Prints the sysfs files of each RDMA device, its PCI function and its ports.
# shellcheck disable=SC2168 # A probe is the body of a function.

local device port table slot empty value
for device in /sys/class/infiniband/*; do
  show "$device"/{parent,fw_ver,board_id} "$device"/device/net/*/{dev_port,dev_id,parent,speed}
  show "$device"/device/{numa_node,physfn/vendor,{current,max}_link_{speed,width}}
  while IFS= read -r value; do printf '%s\t%s\n' "$device/device/${value%%=*}" "${value#*=}"; done <"$device/device/uevent"
  for port in "$device"/ports/*; do
    show "$port"/{state,phys_state,link_layer,rate,lid,sm_lid}
    # These tables have up to 1,024 slots, filled from the front, so 16 empty ones end the search.
    for table in gids pkeys; do
      for ((slot = 0, empty = 0; empty < 16; slot++)); do
        value=
        read -r value <"$port/$table/$slot"
        case $value in
          '' | 0x0000 | 0x8000 | *:0000:0000:0000:0000) ((++empty)) ;;
          *)
            empty=0
            show "$port/$table/$slot"
            [ "$table" = pkeys ] || show "$port"/gid_attrs/{types,ndevs}/"$slot"
            ;;
        esac
      done
    done
  done
done
