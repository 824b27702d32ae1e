#!/bin/bash
# Prints what all programs on the node share: kernel settings and modules, mounts, our cgroup, routes, filters,
# and what else is running and listening. Each line has a kind, a name and a value.
declare cgroup_properties

rows() { sed -E "s/^/$1\\t/"; }
declare group file key value
find /proc/sys/{fs,kernel,vm,net/{core,ipv4,ipv6/conf/all,rdma_ucm},user} /sys/kernel/mm/transparent_hugepage/enabled \
  /sys/module/{ib_,rdma_,mlx}*/parameters -type f -perm -004 ! -path '*/neigh/*' -exec grep -sH -m 1 '' {} + |
  tr '\t' ' ' | sed 's/:/\t/' | rows sysctl
cut -d ' ' -f 1 /proc/modules | sed 's/$/\tloaded/' | rows module
findmnt -rno TARGET,FSTYPE,OPTIONS | sed 's/ /\t/' | rows mount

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

{ ip -o route show table all | grep -vE '^(local|broadcast|multicast|anycast) |^fe80' | sed -E 's/ (src|expires) \S+//g'; ip -o rule; } |
  tr '\t' ' ' | sed 's/$/\tpresent/' | rows route
# Asked without their modules, these tools would load them.
{
  [ ! -d /sys/module/nf_tables ] || nft --stateless list ruleset
  [ ! -e /proc/net/ip_tables_names ] || iptables-legacy-save | grep '^-A'
  [ ! -d /sys/module/xfrm_user ] || ip -o xfrm policy
  tc qdisc show | sed -E 's/ (refcnt )?[0-9a-f]+:? / /g'
} |
  tr '\t' ' ' | sed -E 's/^ +//; /^\}?$/d; s/$/\tpresent/' | rows filter
ss -Hlntup | sed -En 's/^(\S+) +\S+ +\S+ +\S+ +\S+:([0-9]+) +\S+ *(users:\(\("([^"]*))?.*/\U\1\E port \2\t\4./p' | rows listener
ps -N --ppid 2 -o etimes=,comm= | sed -En 's/^ *[0-9]{2,} (.*)/\1\trunning/p' | sort -u | rows process
