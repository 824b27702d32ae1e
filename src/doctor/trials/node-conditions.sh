#!/bin/bash
# Prints what all programs on the node share: kernel settings and modules, mounts, our cgroup, interfaces, routes,
# filters, and what else is running and listening. Each line has a kind, a name and a value.
declare cgroup_properties

rows() { sed -E "s/^/$1\\t/"; }
declare group file key value
# What cannot be written in /proc/sys is a count, and no setting. A look into binfmt_misc would mount it.
find /proc/sys/{fs,kernel,vm,net/{core,ipv4,ipv6/conf,rdma_ucm,unix},user} /sys/kernel/mm/transparent_hugepage/enabled \
  /sys/module/{ib_,rdma_,mlx}*/parameters -name binfmt_misc -prune -o -type f -perm -004 \( -perm -200 -o -path '/sys/*' \) ! -path '*/neigh/*' \
  \( ! -path '*/ipv6/*' -o -name disable_ipv6 \) -exec grep -sH -m 1 '' {} + |
  tr '\t' ' ' | sed 's/:/\t/' | rows sysctl
cut -d ' ' -f 1 /proc/modules | sed 's/$/\tloaded/' | rows module
# Only types that cannot hang on a server are asked.
declare -A lacks
while read -r size free inodes free_inodes point; do
  ((size < 8192 || free >= 1024)) || lacks[$point]=,full
  [[ $inodes == [-0] ]] || ((inodes < 64 || free_inodes >= 32)) || lacks[$point]+=,no-inodes-left
done < <(df -k -text4 -txfs -tbtrfs -ttmpfs -toverlay --output=size,avail,itotal,iavail,target | tail -n +2)
while read -r point type options; do
  printf 'mount\t%s\t%s %s\n' "$point" "$type" "$options${lacks[$point]}"
done < <(findmnt -rno TARGET,FSTYPE,OPTIONS)

# row KIND NAME FILE
row() { read -r value <"$3" && printf '%s\t%s\t%s\n' "$1" "$2" "$value"; }
row identity 'the host name' /proc/sys/kernel/hostname
row machine 'the list of CPUs that are online' /sys/devices/system/cpu/online
row machine "SELinux's enforce flag" /sys/fs/selinux/enforce
row machine "the kernel's release" /proc/sys/kernel/osrelease
for link in /sys/class/net/*; do
  row interface "the MTU of ${link##*/}" "$link/mtu"
  # A driver that does not follow its link, such as lo's, never says "up".
  read -r value <"$link/operstate" && printf 'interface\tthe state of %s\t%s\n' "${link##*/}" "${value/unknown/up}"
done
for port in /sys/class/infiniband/*/ports/*; do
  name=${port#/sys/class/infiniband/}
  row interface "the state of ${name/\/ports\//:}" "$port/state"
done
declare -A addresses
while read -r _ name _ address rest; do
  [[ $address == fe80* || $rest == *temporary* ]] || addresses[$name]+=" $address"
done < <(ip -o address)
for name in "${!addresses[@]}"; do
  if [ "$name" = lo ]; then kind=interface; else kind=identity; fi
  printf '%s\tthe list of addresses of %s\t%s\n' $kind "$name" "${addresses[$name]# }"
done

# A login gets sshd's cgroup, or one of logind's. Our own came the same way.
group=$(sed -n 's/^0:://p' /proc/self/cgroup)
units=(ssh.service sshd.service slurmd.service user.slice system.slice)
for group in "$group" /user.slice /system.slice; do
  for file in /sys/fs/cgroup"$group"/{memory.max,pids.max,cpu.max,cpuset.cpus,rdma.max}; do
    read -r value <"$file" && printf 'cgroup\t%s of %s\t%s\n' "${file##*/}" "${group/%session-*/session}" "$value"
  done
done
systemctl show --property "Id,$cgroup_properties" -- "${units[@]}" | {
  properties=()
  while IFS='=' read -r key value || ((${#properties[@]})); do
    if [ "$key" = Id ]; then unit=$value
    elif [ -n "$key" ]; then properties+=("$key" "$value")
    else
      ((${#properties[@]} == 0)) || printf "cgroup\\t%s of ${unit//[%\\]/}\\t%s\\n" "${properties[@]}"
      properties=()
    fi
  done
}

{
  ip -o route show table all | grep -vE '^(local|broadcast|multicast|anycast) |^fe80' | sed -E 's/ (src|expires) \S+//g'
  ip -o rule
  ip -o neighbour show nud permanent
} |
  tr '\t' ' ' | sed 's/$/\tpresent/' | rows route
# Gives each of nftables' rules and policies its place.
with_chains() {
  local first rest table chain
  while read -r first rest; do
    case "$first $rest" in
      'table '*) table=${rest% \{} ;;
      'chain '* | 'set '* | 'map '*) chain=${rest% \{} ;;
      '} ' | ' ' | type*'policy accept;') ;;
      *) echo "$first $rest (in $table $chain)" ;;
    esac
  done
}
# Asked without their modules, these tools would load them.
{
  [ ! -d /sys/module/nf_tables ] || nft --stateless list ruleset | with_chains
  [ ! -e /proc/net/ip_tables_names ] || iptables-legacy-save | grep '^-A'
  [ ! -d /sys/module/xfrm_user ] || ip -o xfrm policy
  tc qdisc show | sed -E '/^qdisc noqueue/d; s/ (refcnt )?[0-9a-f]+:? / /g'
} |
  tr '\t' ' ' | sed -E 's/^ +//; /^$/d; s/$/\tpresent/' | rows filter
ss -Hlntup | sed -En 's/^(\S+) +\S+ +\S+ +\S+ +\S+:([0-9]+) +\S+ *(users:\(\("([^"]*))?.*/\U\1\E port \2\t\4./p' | rows listener
ps -N --ppid 2 -o etimes=,state=,comm= |
  sed -En 's/^ *[0-9]+ T (.*)/\1\tstopped/p; s/^ *[0-9]{2,} . (.*)/\1\trunning/p' | sort -u | rows process
echo 'all read'
