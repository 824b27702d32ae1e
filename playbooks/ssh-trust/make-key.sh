#!/bin/bash
# Run as a job user: makes its job key. One that is there is never replaced, even if the file server made it a moment ago.
declare home key_file

set -e
umask 077
[ -d "$home/.ssh" ] || mkdir -p "$home/.ssh"
draft=$key_file.draft-$HOSTNAME
trap 'rm -f -- "$draft" "$draft.pub"' EXIT
[[ ! -e $draft && ! -e $draft.pub ]] || rm -f -- "$draft" "$draft.pub"
ssh-keygen -q -t ed25519 -N '' -C provision -f "$draft"
sync -- "$draft"
mv -n -T -- "$draft" "$key_file" || [ -e "$key_file" ]
[ ! -e /sys/fs/selinux/enforce ] || restorecon -R "$home/.ssh" || true
# The draft is left only where there was a key already, which ssh could not use.
[ -e "$draft" ] || exit 0
chmod 600 "$key_file"
ssh-keygen -y -P '' -f "$key_file" >/dev/null
