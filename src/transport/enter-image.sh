#!/bin/bash
# Process 1 of the namespaces in which an image is set up. It prints its own id, and everything ends with its input.
# The image sees none of this machine's processes, services or devices, so its packages can start nothing here.
declare folder held_status

set -e
read -r pid _ </proc/self/stat
exec 9<"$folder"
flock -n 9 || exit "$held_status"
echo image >/proc/sys/kernel/hostname
mount -n --rbind "$folder" "$folder"
cd "$folder"
for place in proc sys dev run; do
  [ ! -L $place ] || { echo "$folder/$place is a link, expected a folder" >&2; exit 1; }
  [ -d $place ] || mkdir $place
done
mount -n -t proc proc proc
mount -n --bind -o ro proc/sys proc/sys
mount -n -t tmpfs -o ro sys sys
mount -n -t tmpfs -o mode=755 run run
mount -n -t tmpfs -o mode=755 dev dev
cp -a /dev/{null,zero,full,random,urandom,tty,fd,stdin,stdout,stderr} dev
mkdir -m 1777 dev/shm dev/pts run/lock
mount -n -t devpts -o newinstance,ptmxmode=666 devpts dev/pts
ln -s pts/ptmx dev/ptmx

# The package manager uses this machine's network, and so needs its name servers.
resolver=$(chroot . readlink -m /etc/resolv.conf)
if [ -f /etc/resolv.conf ]; then
  if [ ! -e ".$resolver" ]; then
    install -D /dev/null ".$resolver"
    trap 'umount -nl ".$resolver"; rm -f ".$resolver"' EXIT
  fi
  mount -n --bind -o ro /etc/resolv.conf ".$resolver"
fi

echo "$pid"
read -r || :
