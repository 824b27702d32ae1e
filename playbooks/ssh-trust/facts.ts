import { rows, shown } from "../../src/facts/fields.js";
import { mounts } from "../../src/facts/mounts.js";
import type { Fact, Facts } from "../../src/model/fact.js";
import type { Peer } from "../../src/model/playbook.js";
import { asUser, sh, shellScript } from "../../src/text/shell.js";

/** A key of our own beside the user's, which may have a passphrase that a launcher cannot type. */
export const JOB_KEY = ".ssh/id_provision";

export interface JobKey {
  readonly user: string;
  /** With symbolic links resolved. Absent when the user cannot enter it. */
  readonly home?: string;
  readonly hasSshFolder: boolean;
  readonly publicKey?: string;
}

/** Only the public half leaves the node. */
export const jobKeys: Fact<readonly JobKey[]> = {
  name: "job-keys",
  probe: ({ cluster }) =>
    [
      cluster.users.length > 0 ? shellScript("playbooks/ssh-trust/peek-key.sh", { key_file: JOB_KEY }) : "",
      ...cluster.users.map((user) => {
        const read = asUser(
          user,
          shellScript("playbooks/ssh-trust/read-key.sh", { user, key_file: JOB_KEY }),
        );
        return /^[a-z_][\w.-]*$/i.test(user) ? `peek_key ${user} ~${user} || ${read}; cd /` : read;
      }),
    ].join("\n"),
  parse: (output) =>
    rows(output).map(([user = "", home, folder, key, startOfFile]) => ({
      user,
      home: home || undefined,
      hasSshFolder: folder === "yes",
      publicKey: startOfFile ? publicKeyAtStart(startOfFile) : publicKeyIn(key),
    })),
};

/** In OpenSSH's format for private keys, 43 bytes of header come before the 51 of an ed25519 public key. */
function publicKeyAtStart(base64: string): string {
  return `ssh-ed25519 ${Buffer.from(base64, "base64").subarray(43, 94).toString("base64")}`;
}

export interface SshSetup {
  /** The node's strongest host key. */
  readonly hostKey?: string;
  readonly readsDropIns: boolean;
}

const HOST_KEYS = ["ed25519", "ecdsa", "rsa"].map((type) => `/etc/ssh/ssh_host_${type}_key.pub`);

export const sshSetup: Fact<SshSetup> = {
  name: "ssh-setup",
  probe: () => sh`show ${HOST_KEYS}
[[ $'\n'$(</etc/ssh/ssh_config) != *$'\nInclude /etc/ssh/ssh_config.d/*.conf'* ]] || printf 'drop-ins\tyes\n'`,
  parse(output) {
    const values = shown(output);
    const [hostKey] = HOST_KEYS.flatMap((path) => publicKeyIn(values.get(path)) ?? []);
    return { hostKey, readsDropIns: values.has("drop-ins") };
  },
};

// Nothing but type and key is taken from a node, so one node cannot add options or lines to another's files.
function publicKeyIn(text = ""): string | undefined {
  return /^(ssh-ed25519|ecdsa-sha2-nistp\d+|ssh-rsa) [A-Za-z0-9+/]+=*(?= |$)/.exec(text)?.[0];
}

export const NFS_HOMES = "use_nfs_home_dirs";

const ENFORCE = "/sys/fs/selinux/enforce";

/** Holds the value in force, and then the pending one. */
export const NFS_HOMES_FILE = `/sys/fs/selinux/booleans/${NFS_HOMES}`;

export interface Selinux {
  /** The policy is enforced, and keeps sshd from reading homes on NFS. */
  readonly blocksNfsHomes: boolean;
}

export const selinux: Fact<Selinux> = {
  name: "selinux",
  probe: () => sh`show ${ENFORCE} ${NFS_HOMES_FILE}`,
  parse(output) {
    const values = shown(output);
    return { blocksNfsHomes: values.get(ENFORCE) === "1" && values.get(NFS_HOMES_FILE)?.[0] === "0" };
  },
};

// Read once more after `jobKeys` has entered the homes: until then, an automounted one looks local.
const mountsWithHomes: typeof mounts = { ...mounts, name: "mounts-with-homes" };

export const TRUST_FACTS = { jobKeys, sshSetup, selinux, mounts: mountsWithHomes };

export type TrustFacts = Facts<typeof TRUST_FACTS>;

export type Peers = readonly Peer<typeof TRUST_FACTS>[];
