import { mkdir, mkdtemp, readFile, realpath, rename, rm, symlink, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { $ } from "zx";
import { statePath } from "../../src/lab/guests.js";
import { CHECKOUT } from "./cli.js";
import { lab, NODES } from "./lab.js";

const FROM_DISK = "mount -t ext4 -o noatime /dev/vda /root || exit";
const IN_MEMORY = `insmod /overlay.ko; mkdir /disk /memory
mount -t ext4 -o ro,noload /dev/vda /disk; mount -t tmpfs memory /memory; mkdir /memory/upper /memory/work
mount -t overlay -o lowerdir=/disk,upperdir=/memory/upper,workdir=/memory/work root /root || exit
cat /sys/firmware/qemu_fw_cfg/by_name/opt/provision/hostname/raw >/root/etc/hostname
cat /sys/firmware/qemu_fw_cfg/by_name/opt/provision/authorized_keys/raw >/root/home/admin/.ssh/authorized_keys`;

/**
 * A copy of the guests' fresh root file system, mounted at `root`. After `boot`, all guests run from it read-only,
 * with their changes in memory, and get only their host names and the admin's key from outside.
 */
export async function mountImage(t) {
  const folder = await mkdtemp(join(tmpdir(), "provision-image-"));
  const [root, disk] = [join(folder, "root"), join(folder, "root.img")];
  const original = await realpath(statePath("image"));
  await mkdir(root);
  await $`cp --sparse=always ${original}/root.img ${disk}; mount -o loop ${disk} ${root}
mount -o loop,ro ${statePath("repository", "repository.img")} ${root}/srv/repository`;
  const unmount = () => $`! mountpoint -q ${root} || umount -R ${root}`;
  const stopAll = async () => {
    for (const node of NODES) await lab("stop", node);
  };
  const setAside = [];
  const replace = async (path, make) => {
    await rename(path, `${path}.own`);
    setAside.push(path);
    await make(path);
  };
  t.teardown(async () => {
    await unmount();
    if (setAside.length > 0) await stopAll();
    for (const path of setAside) await rename(`${path}.own`, path);
    await rm(folder, { recursive: true });
  });

  async function boot(fabric) {
    const init = await readFile(join(CHECKOUT, "templates/lab/image/init"), "utf8");
    t.true(init.includes(FROM_DISK));
    await writeFile(join(folder, "init"), init.replace(FROM_DISK, IN_MEMORY), { mode: 0o755 });
    const hostKey = await readFile(`${root}/etc/ssh/ssh_host_ed25519_key.pub`, "utf8");
    const withInitrd = fabric === "infiniband" ? "adapter" : "image";
    // The kernel unpacks archives one after another, from addresses that are multiples of four.
    await $({
      cwd: folder,
    })`cp ${root}/lib/modules/*/kernel/fs/overlayfs/overlay.ko .; ln -s ${original}/vmlinux .
cp ${statePath(withInitrd, "initrd.img")} .; truncate -s %4 initrd.img
printf '%s\\n' init overlay.ko | cpio --quiet --create --format=newc >>initrd.img`;
    await unmount();
    await stopAll();
    await replace(statePath(withInitrd), (path) => symlink(folder, path));
    await replace(statePath("known_hosts"), (path) => writeFile(path, `* ${hostKey}`));
    for (const node of NODES)
      await replace(
        statePath(node, "disk.qcow2"),
        (path) => $`qemu-img create -q -f qcow2 -F raw -b ${disk} ${path}`,
      );
    await lab("up", "--fabric", fabric);
  }

  /** The parts of a guest's disk that it has written. */
  async function written(node) {
    const map = await $`qemu-img map --force-share --output=json ${statePath(node, "disk.qcow2")}`;
    return map.json().filter(({ depth, data }) => depth === 0 && data);
  }
  return { root, boot, written };
}
