#!/bin/bash
# Prints the transports that the user's UCX has, and the lines of uDAPL's dat.conf.

if type -P ucx_info >/dev/null; then
  timeout 30 ucx_info -d 2>/dev/null | sed -En 's/^# +(Transport|Device): /ucx\t/p; s/.*(UCX +ERROR|< failed to).*/ucx-error/p'
fi
dat=${DAT_OVERRIDE:-/etc/dat.conf}
[ -e "$dat" ] || dat=/etc/rdma/dat.conf
[ ! -e "$dat" ] || { echo dat; sed -En 's/\s+/ /g; /^\w/s/^/dat\t/p' "$dat"; }
