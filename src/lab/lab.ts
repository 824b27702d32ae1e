import { ProvisionError } from "../model/errors.js";
import { chooseAccelerator } from "./accelerator.js";
import { currentArtifacts, ensureArtifacts, requireArtifacts } from "./artifacts.js";
import { createLab } from "./create.js";
import { guestNamed, GUESTS } from "./guests.js";
import { ensureHostPackages } from "./host-packages.js";
import type { Say } from "./host.js";
import { boot, discard, isOn, powerOff, powerOffAll } from "./machines.js";
import { statePath } from "./paths.js";
import { FRESH, RENEW } from "./names.js";
import { checkNewSnapshotName, loadSnapshot, saveSnapshot } from "./snapshots.js";
import { runAttached } from "./ssh.js";
import { exclusively, type Lab, readLab, requireLab } from "./state.js";

export const HOST_PACKAGES: readonly string[] = [
  ["qemu-system-x86", "qemu-utils", "openssh-client"],
  ["mmdebstrap", "debian-archive-keyring", "uidmap", "e2fsprogs", "apt-utils", "binutils", "xz-utils"],
].flat();

export async function up(say: Say): Promise<void> {
  await ensureHostPackages(HOST_PACKAGES, say);
  await exclusively(async () => {
    const lab = readLab();
    await (lab ? resume(lab, say) : create(say));
  });
  say(`The lab is up: ${GUESTS.map((guest) => guest.name).join(", ")} (${statePath("ssh_config")})`);
}

async function create(say: Say): Promise<void> {
  await discard();
  const artifacts = await ensureArtifacts(say);
  const accelerator = await chooseAccelerator(artifacts.image);
  say(accelerator === "kvm" ? "Using KVM" : "Using emulation, as KVM is not usable here");
  try {
    const lab = await createLab(artifacts, accelerator);
    await saveSnapshot(lab, FRESH, say);
  } catch (error) {
    await powerOffAll();
    throw error;
  }
  say(`Saved the snapshot "${FRESH}"`);
}

async function resume(lab: Lab, say: Say): Promise<void> {
  requireArtifacts(lab, RENEW);
  if (lab.repository !== currentArtifacts().repository) {
    say(`These guests come from another recipe than today's. To replace them: ${RENEW}`);
  }
  await boot(lab, GUESTS, say);
}

export async function down(say: Say): Promise<void> {
  await exclusively(discard);
  say("The lab is down");
}

export async function save(name: string, say: Say): Promise<void> {
  checkNewSnapshotName(name);
  await exclusively(() => saveSnapshot(requireLab(), name, say));
  say(`Saved the snapshot "${name}"`);
}

export async function reset(name: string, say: Say): Promise<void> {
  await exclusively(() => loadSnapshot(requireLab(), name));
  say(`The lab is back at "${name}"`);
}

export async function stop(node: string, say: Say): Promise<void> {
  const guest = guestNamed(node);
  requireLab();
  await exclusively(() => powerOff(guest));
  say(`${guest.name} is off`);
}

export async function start(node: string, say: Say): Promise<void> {
  const guest = guestNamed(node);
  await exclusively(() => boot(requireLab(), [guest], say));
  say(`${guest.name} is up`);
}

/** Returns the command's exit status. */
export async function ssh(node: string, command: readonly string[]): Promise<number> {
  const guest = guestNamed(node);
  requireLab();
  if (!isOn(guest))
    throw new ProvisionError(`${guest.name} is off`, `Run: provision lab start ${guest.name}`);
  return runAttached(guest, command);
}
