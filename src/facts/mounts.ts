import { posix } from "node:path";
import type { Fact } from "../model/fact.js";

export interface Mount {
  readonly source: string;
  readonly point: string;
  readonly type: string;
  readonly options: readonly string[];
}

const NETWORK_TYPE =
  /^(nfs4?|lustre|gpfs|beegfs|ceph|cifs|smb3|panfs|wekafs|9p|virtiofs|fuse\.(glusterfs|sshfs|ceph.*))$/;
const MEMORY_TYPE = /^(tmpfs|ramfs|rootfs)$/;

export const mounts: Fact<readonly Mount[]> = {
  name: "mounts",
  probe: () => `printf %s "$(</proc/self/mounts)"`,
  parse: (output) =>
    output.split("\n").flatMap((line) => {
      const [source, point, type, options] = line.split(" ").map(withoutOctalEscapes);
      return source && point && type && options ? [{ source, point, type, options: options.split(",") }] : [];
    }),
};

function withoutOctalEscapes(field: string): string {
  if (!field.includes("\\")) return field;
  return field.replace(/\\([0-7]{3})/g, (_, code: string) => String.fromCharCode(Number.parseInt(code, 8)));
}

/**
 * A later mount hides the earlier ones at and below its point.
 * The root hides none: the initramfs mounts /run before it, and then moves that inside.
 */
export function mountHolding(all: readonly Mount[], path: string): Mount | undefined {
  return (
    all.findLast(({ point }) => `${path}/`.startsWith(`${point}/`)) ??
    all.findLast(({ point }) => point === "/")
  );
}

/** The path's name on its file server, which is the same on all nodes that share it. Absent for a local path. */
export function networkLocation(all: readonly Mount[], path: string): string | undefined {
  const mount = mountHolding(all, path);
  if (!mount || !NETWORK_TYPE.test(mount.type)) return undefined;
  return posix.join(mount.source, posix.relative(mount.point, path));
}

/** Whether what is written to the path is gone after a boot. */
export function isInMemory(all: readonly Mount[], path: string): boolean {
  const mount = mountHolding(all, path);
  const upper = mount?.options.find((option) => option.startsWith("upperdir="))?.slice("upperdir=".length);
  return MEMORY_TYPE.test((upper === undefined ? mount : mountHolding(all, upper))?.type ?? "");
}

export function usesRdma({ type, source, options }: Mount): boolean {
  return (
    options.some((option) => /^(proto=)?rdma6?$/.test(option)) ||
    /@o2ib/.test(source) ||
    /^(beegfs|gpfs)$/.test(type)
  );
}
