import { mkdir, readdir, stat, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { $ } from "zx";
import { packagePath } from "../src/text/package-path.js";
import type { Command } from "./meter.js";
import { provision, type Site } from "./site.js";

const MITOGEN_STRATEGIES = "/usr/lib/python3/dist-packages/ansible_mitogen/plugins/strategy";
const SHARED_WITH_OTHERS = ["/etc/hosts", "/etc/ssh/ssh_known_hosts"];

export interface Tool {
  readonly packages: readonly string[];
  /** Does what is not measured, and gives the command that is. */
  prepare(site: Site): Promise<Command> | Command;
  /** Reads a run's output. Absent for a tool that sets nothing up. */
  changedAnything?(stdout: string): boolean;
}

const ansible = (packages: readonly string[], env: NodeJS.ProcessEnv): Tool => ({
  packages: ["ansible-core", ...packages],
  prepare: (site) => prepareAnsible(site, env),
  changedAnything: (stdout) => / changed=[1-9]/.test(stdout),
});

export function floorCommand(key: string, from: string, endpoints: readonly string[]): Command {
  return { words: [process.execPath, packagePath("bench/floor.js"), key, from, ...endpoints] };
}

export const TOOLS = {
  floor: {
    packages: [],
    prepare: ({ key, controllerAddress, endpoints }) => floorCommand(key, controllerAddress, endpoints),
  },
  provision: {
    packages: [],
    prepare: (site) => provision(site, "apply", "--no-verify", "--json", "--shared-diffs"),
    changedAnything: (stdout) => (JSON.parse(stdout) as { changed: number }).changed > 0,
  },
  mitogen: ansible(["ansible-mitogen"], {
    ANSIBLE_STRATEGY_PLUGINS: MITOGEN_STRATEGIES,
    ANSIBLE_STRATEGY: "mitogen_linear",
  }),
  ansible: ansible([], {}),
} as const satisfies Record<string, Tool>;

async function prepareAnsible(site: Site, env: NodeJS.ProcessEnv): Promise<Command> {
  const home = join(site.directory, "ansible");
  await mkdir(home);
  const inventory = join(home, "inventory.json");
  const hosts = Object.fromEntries(site.hosts.map(({ name, address }) => [name, { address }]));
  const vars = { ansible_python_interpreter: "/usr/bin/python3", ...(await wholeFiles(site)) };
  await writeFile(inventory, JSON.stringify({ all: { hosts, vars } }));
  const tags = ["--tags", site.playbooks.join()];
  return {
    words: ["ansible-playbook", "-i", inventory, ...tags, packagePath("bench/ansible.yaml")],
    env: {
      HOME: home,
      LC_ALL: "C.UTF-8",
      ANSIBLE_FORKS: String(site.hosts.length),
      ANSIBLE_PIPELINING: "True",
      ANSIBLE_TIMEOUT: "120",
      ANSIBLE_SSH_ARGS: `-F ${site.sshConfig} -o ControlMaster=auto -o ControlPersist=600s`,
      ANSIBLE_SSH_CONTROL_PATH_DIR: home,
      ...env,
    },
  };
}

/** Ansible copies what `plan --export` has rendered, which keeps the content the same and spares it the rendering. */
async function wholeFiles(site: Site): Promise<{ files: object[]; folders: string[] }> {
  const exported = join(site.directory, "export");
  const { words, env } = provision(site, "plan", "--export", exported);
  const plan = await $({ env: { ...process.env, ...env }, nothrow: true, quiet: true })`${words}`;
  if (plan.exitCode !== 3) throw new Error(`plan --export failed:\n${plan.text()}`);
  const root = join(exported, site.hosts[0]?.name ?? "");
  const files = [];
  for (const name of await readdir(root, { recursive: true })) {
    const [src, dest] = [join(root, name), `/${name}`];
    const info = await stat(src);
    if (info.isFile() && !SHARED_WITH_OTHERS.includes(dest)) {
      files.push({ src, dest, mode: `0${(info.mode & 0o777).toString(8)}` });
    }
  }
  const absent = await site.hosts[0]?.exec(
    `for folder in ${[...new Set(files.map(({ dest }) => dirname(dest)))].join(" ")}; do [ -d $folder ] || echo $folder; done`,
  );
  return { files, folders: absent?.stdout.split("\n").filter(Boolean) ?? [] };
}
