#!/bin/bash
# Runs inside the new root file system.
set -euo pipefail

for user in admin mpi; do useradd --create-home --shell /bin/bash --password '*' $user; done
install -d -o admin -g admin -m 700 /home/admin/.ssh
touch /home/admin/.ssh/authorized_keys
chown admin: /home/admin/.ssh/authorized_keys
echo 'admin ALL=(ALL:ALL) NOPASSWD: ALL' >/etc/sudoers.d/admin
chmod 440 /etc/sudoers.d/admin

# Nothing of the building host, and nothing that guests must not share.
rm -f /etc/ssh/ssh_host_* /var/lib/dbus/machine-id
: >/etc/machine-id
: >/etc/resolv.conf
echo lab >/etc/hostname
printf '127.0.0.1\tlocalhost\n::1\t\tlocalhost ip6-localhost ip6-loopback\n' >/etc/hosts

# The default key exchange, and a script at each login, are costly under emulation.
echo 'KexAlgorithms curve25519-sha256' >/etc/ssh/sshd_config.d/lab.conf
rm -f /etc/update-motd.d/*
: >/etc/motd

# On a slow host udev finds the repository's disk after the 90 s that systemd would wait.
cat >/etc/fstab <<'END'
LABEL=root / ext4 noatime 0 0
LABEL=repository /srv/repository ext4 ro,nofail,x-systemd.device-timeout=0 0 0
END
mkdir /srv/repository
echo 'deb [trusted=yes] file:/srv/repository ./' >/etc/apt/sources.list
echo 'Acquire::Languages "none";' >/etc/apt/apt.conf.d/lab
sed -i 's/^update_initramfs=.*/update_initramfs=no/' /etc/initramfs-tools/update-initramfs.conf

cat >/etc/systemd/network/10-management.network <<'END'
[Match]
Name=eth0

[Network]
DHCP=ipv4
LinkLocalAddressing=no
IPv6AcceptRA=no
END

systemctl enable systemd-networkd.service
systemctl disable nftables.service systemd-networkd-wait-online.service
systemctl set-default multi-user.target
systemctl mask apt-daily.timer apt-daily-upgrade.timer dpkg-db-backup.timer e2scrub_all.timer \
  e2scrub_reap.service fstrim.timer systemd-tmpfiles-clean.timer getty.target systemd-pstore.service \
  dev-hugepages.mount sys-kernel-debug.mount sys-kernel-tracing.mount sys-fs-fuse-connections.mount \
  modprobe@drm.service modprobe@fuse.service proc-sys-fs-binfmt_misc.automount systemd-binfmt.service

cd /tmp/initrd
mkdir bin modules
cp /bin/busybox bin/
modprobe --set-version "$(ls /lib/modules)" --show-depends --all virtio_pci virtio_blk crc32c_generic ext4 qemu_fw_cfg |
  awk '$1 == "insmod" && !/crc32c-intel/ && !seen[$2]++ { print $2 }' |
  while read -r module; do
    name=$(basename "$module" .xz)
    if [[ $module == *.xz ]]; then busybox xzcat "$module"; else cat "$module"; fi >"modules/$name"
    echo "$name" >>modules/order
  done
find . | cpio --quiet --create --format=newc >../initrd.img
cd /
rm -r /tmp/initrd
