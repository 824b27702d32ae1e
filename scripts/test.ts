// Runs the named tiers of tests, after installing what they need. `full` stands for all groups of long tests.
import { existsSync, mkdirSync, readdirSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { stripVTControlCharacters } from "node:util";
import { $, which } from "zx";
import { ensureHostPackages } from "../src/lab/host-packages.js";
import { ADAPTER_PACKAGES, HOST_PACKAGES } from "../src/lab/lab.js";
import { ProvisionError, UsageError } from "../src/model/errors.js";
import { packagePath } from "../src/text/package-path.js";

interface Tier {
  readonly packages: readonly string[];
  /** A program that Debian does not package. */
  readonly program?: string;
  readonly needsRoot: boolean;
  /** The flags of the lab that is up while it runs. */
  readonly lab?: string;
  readonly filesAtOnce: number;
}

// Throw-away hosts are overlays of this machine, so they run what is installed here.
const FOR_HOSTS = [
  "openssh-server openssh-client sudo tcsh iproute2 nftables procps util-linux iputils-ping kmod perl time",
  "rdmacm-utils perftest infiniband-diags opensm ibsim-utils ibutils mstflint",
  "gcc g++ gfortran make openmpi-bin libopenmpi-dev libpmix-dev ucx-utils libucx-dev mpich libmpich-dev environment-modules",
  "bison zlib1g-dev librdmacm-dev libibumad-dev libibmad-dev dapl2-utils",
  "lua5.3 lua-filesystem lua-json lua-posix lua-term",
  "slurmctld slurmd slurm-client munge",
  "dnf rpm createrepo-c apt-utils gnupg xorriso libarchive-tools cpio bzip2",
  "curl systemd dbus",
].flatMap((line) => line.split(" "));

const HOSTS: Tier = { packages: FOR_HOSTS, needsRoot: true, filesAtOnce: 1 };
const SOFT_ROCE: Tier = {
  packages: HOST_PACKAGES,
  needsRoot: false,
  lab: "--fabric=soft-roce",
  filesAtOnce: 1,
};
const INFINIBAND: Tier = {
  ...SOFT_ROCE,
  packages: [...HOST_PACKAGES, ...ADAPTER_PACKAGES],
  lab: "--fabric=infiniband",
};

/** The long tests, by their folder in test/full. A group must end within 45 minutes on 2 cores. */
const GROUPS: Readonly<Record<string, Tier>> = {
  engine: HOSTS,
  sequences: HOSTS,
  network: HOSTS,
  examples: HOSTS,
  mpi: { ...HOSTS, program: "micromamba" },
  "mpi-source": HOSTS,
  verify: { ...HOSTS, packages: [...FOR_HOSTS, "chromium", "git"] },
  "engine-lab": SOFT_ROCE,
  "mpi-lab": {
    ...SOFT_ROCE,
    packages: [...FOR_HOSTS, ...HOST_PACKAGES],
    needsRoot: true,
    program: "micromamba",
  },
  "doctor-apply": SOFT_ROCE,
  "doctor-manual": SOFT_ROCE,
  "doctor-sites": SOFT_ROCE,
  "doctor-foreign": SOFT_ROCE,
  "doctor-trials": SOFT_ROCE,
  machines: { ...SOFT_ROCE, needsRoot: true },
  image: { ...SOFT_ROCE, packages: [...HOST_PACKAGES, "cpio"], needsRoot: true },
  "debian-13": { ...SOFT_ROCE, lab: "--distribution=debian-13" },
  "ib-changes": INFINIBAND,
  "ib-boots": INFINIBAND,
  "ib-acceptance": INFINIBAND,
  "ib-foreign": INFINIBAND,
  "ib-image": { ...INFINIBAND, packages: [...INFINIBAND.packages, "cpio"], needsRoot: true },
  "ib-doctor-fabric": INFINIBAND,
  "ib-doctor-jobs": INFINIBAND,
  "ib-vendor": { ...INFINIBAND, packages: [...INFINIBAND.packages, "apt-utils", "gnupg"] },
  "ib-adapter": { ...INFINIBAND, packages: [...INFINIBAND.packages, "libmpich-dev"], program: "micromamba" },
};

const TIERS: Readonly<Record<string, Tier>> = {
  unit: { packages: ["mstflint", "openssh-client"], needsRoot: false, filesAtOnce: 2 },
  hosts: { ...HOSTS, filesAtOnce: 3 },
  lab: SOFT_ROCE,
  infiniband: INFINIBAND,
  ...GROUPS,
};

/** `full` alone is every group, and `full NAME...` only those. */
function tiersAskedFor([first, ...others]: readonly string[]): string[] {
  if (first !== "full") return [first ?? "", ...others];
  return others.length > 0 ? others : Object.keys(GROUPS);
}

function tierNamed(name: string): Tier {
  const tier = TIERS[name];
  if (!tier)
    throw new UsageError(`there is no test tier "${name}"`, `Choose from ${Object.keys(TIERS).join(", ")}.`);
  if (tier.needsRoot && process.getuid?.() !== 0) {
    throw new UsageError(
      `the ${name} tests make namespaces, which needs root`,
      "Run them with sudo, or run npm run test:unit and npm run test:lab.",
    );
  }
  if (tier.program && !which.sync(tier.program, { nothrow: true })) {
    throw new UsageError(`the ${name} tests need ${tier.program}, which is not in PATH`, "Install it.");
  }
  return tier;
}

async function install(packages: readonly string[]): Promise<void> {
  const hasAdapter = existsSync("/sys/class/infiniband") && readdirSync("/sys/class/infiniband").length > 0;
  if (packages.includes("opensm") && hasAdapter && !existsSync("/usr/sbin/opensm")) {
    throw new ProvisionError(
      "these tests install opensm, which would start managing the fabric of this machine's adapter",
      "Run them on a machine without one.",
    );
  }
  if (packages.length > 0) await ensureHostPackages([...new Set(packages)]);
}

/** A home of their own keeps the tests away from your lab and its snapshots. They share its image. */
function labEnvironment(): NodeJS.ProcessEnv {
  const cache = process.env.XDG_CACHE_HOME || join(homedir(), ".cache");
  const home = join(cache, "provision", "test");
  mkdirSync(home, { recursive: true });
  return { ...process.env, HOME: home, XDG_CACHE_HOME: cache };
}

interface Outcome {
  readonly passed: boolean;
  /** The tier's verdict, after the report of any failures. */
  readonly summary: string;
}

/** A tier leaves its lab to the `next` if that needs the same, which saves booting it and the first apply. */
async function runTier(name: string, tier: Tier, previous?: Tier, next?: Tier): Promise<Outcome> {
  const { lab: kind, filesAtOnce } = tier;
  const run = $({ cwd: packagePath(), nothrow: true, env: kind ? labEnvironment() : process.env });
  const lab = async (...words: string[]): Promise<boolean> =>
    !kind || (await run({ stdio: "inherit" })`node dist/src/cli/main.js lab ${words}`).ok;
  const started = Date.now();
  let passed = false;
  let skipped: string[] = [];
  let failures = "The lab did not come up\n";
  if (previous?.lab !== kind) await lab("down");
  if (await lab("up", String(kind))) {
    const files = `test/${name in GROUPS ? "full/" : ""}${name}/**/*.test.ts`;
    const ava = run`node_modules/.bin/ava --concurrency ${filesAtOnce} ${files} </dev/null`;
    ava.stdout.pipe(process.stdout, { end: false });
    const { ok, stdout } = await ava;
    passed = ok;
    const report = stripVTControlCharacters(stdout);
    skipped = report.match(/(?<=^ +- \[skip\] ).*/gm) ?? [];
    failures = report.replace(/^ +(✔|ℹ|- \[skip\]) .*\n/gm, "");
  }
  if (next?.lab !== kind) await lab("down");
  const seconds = Math.round((Date.now() - started) / 1000);
  const omitted = skipped.length === 0 ? "none skipped" : `${skipped.length} skipped: ${skipped.join("; ")}`;
  const verdict = `The ${name} tests ${passed ? "passed" : "FAILED"} in ${seconds} s, with ${omitted}`;
  console.log(verdict);
  return { passed, summary: passed ? verdict : failures + verdict };
}

try {
  const stray = readdirSync(packagePath("test/full")).find((folder) => !(folder in GROUPS));
  if (stray)
    throw new ProvisionError(`no group runs test/full/${stray}`, "Add it to GROUPS in scripts/test.ts.");
  const tiers = tiersAskedFor(process.argv.slice(2)).map((name) => ({ name, ...tierNamed(name) }));
  await install(tiers.flatMap(({ packages }) => packages));
  const outcomes: Outcome[] = [];
  for (const [at, tier] of tiers.entries())
    outcomes.push(await runTier(tier.name, tier, tiers[at - 1], tiers[at + 1]));
  const failed = outcomes.filter(({ passed }) => !passed);
  // A long log is read from its end, so failures come again, and last.
  const inOrder = [...outcomes.filter(({ passed }) => passed), ...failed];
  if (tiers.length > 1) console.log(`\n${inOrder.map(({ summary }) => summary).join("\n")}`);
  if (failed.length > 0) process.exitCode = 1;
} catch (error) {
  if (!(error instanceof ProvisionError)) throw error;
  console.error(`${error.message}\n${error.fix ?? ""}`);
  process.exitCode = error.exitStatus;
}
