import test from "ava";
import fc from "fast-check";
import { driver } from "../../../playbooks/driver.js";
import { kernelModules, moduleSigning } from "../../../playbooks/driver/facts.js";
import { sameParameterValue } from "../../../playbooks/driver/options.js";
import { keyAddresses, repositoryFolders } from "../../../playbooks/driver/source.js";
import { driverModules } from "../../../src/facts/driver-modules.js";
import { driverStack } from "../../../src/facts/driver-stack.js";
import { platformOf } from "../../../src/platform/platforms.js";

const system = (distribution, release, like = [], architecture = "x86_64") => ({
  distribution,
  release,
  like,
  architecture,
  kernel: "5.4",
});
const UBUNTU = system("ubuntu", "20.04");
const ROCKY = system("rocky", "9.4", ["rhel"]);
const mlnx = (version, more = {}) => ({ stack: "mlnx-ofed", version, ...more });
const doca = (version, more = {}) => ({ stack: "doca-ofed", version, ...more });
const V58 = "5.8-1.1.2.1";

/** `stack`, `modules`, `kernel` and `signing` are what the probes print. */
function context({
  settings,
  card = "1017",
  type = "infiniband",
  os = UBUNTU,
  mpi = [],
  opensm,
  ...printed
}) {
  return {
    cluster: { fabrics: [{ name: "f", type, opensm }], mpi },
    node: {
      name: "n1",
      hcas: [{ fabric: "f" }],
      unmanaged: [],
      driver: settings && { allowRemoving: [], options: {}, ...settings },
    },
    platform: platformOf(os),
    facts: {
      system: os,
      cards: [{ address: "0000:3b:00.0", device: card }],
      driverStack: driverStack.parse(printed.stack ?? ""),
      driverModules: driverModules.parse(printed.modules ?? ""),
      kernelModules: kernelModules.parse(printed.kernel ?? ""),
      moduleSigning: moduleSigning.parse(printed.signing ?? ""),
      mpiPackages: { installed: printed.installed ?? {}, candidates: {} },
      rdmaStorage: { active: [], configured: [], ...printed.storage },
    },
  };
}

const intents = (given) => driver.intents(context(given));
const tasks = (given) => intents(given).filter(({ kind }) => kind === "task");
const notices = (given) =>
  intents(given)
    .flatMap(({ kind, message, fix = "" }) => (message ? [`${kind}: ${message}. ${fix}`] : []))
    .join("\n");

test("modules follow the card and the fabric, and loading them disrupts nothing", (t) => {
  for (const [given, summary] of [
    [{ card: "1003" }, "load mlx4_ib, ib_uverbs, rdma_ucm, ib_umad"],
    [{ card: "1021", type: "roce" }, "load mlx5_ib, ib_uverbs, rdma_ucm"],
    [{ type: "soft-roce", kernel: "built-in\tib_uverbs" }, "load rdma_ucm"],
  ]) {
    t.deepEqual(
      tasks(given).map((task) => [task.summary, task.effects]),
      [[summary, undefined]],
    );
  }
});

test("a parameter is compared as the kernel reads it", (t) => {
  const same = [
    "1 Y",
    "on Y",
    "n N",
    "0 N",
    "off N",
    "0x100 256",
    "010 8",
    "-1 -1",
    "1,2 1,2",
    "1 1,0",
    "0x1,2 1,2",
  ];
  const different = ["0 Y", "off Y", "1 N", "10 8", "010 10", "1,2 1", "1,2 2,1", "a a,b", "-1 1"];
  for (const pair of same) t.true(sameParameterValue(...pair.split(" ")), pair);
  for (const pair of different) t.false(sameParameterValue(...pair.split(" ")), pair);
  const number = fc.bigInt(0n, 2n ** 64n);
  const agrees = (a, b) =>
    sameParameterValue(`0x${a.toString(16)}`, `${a}`) && sameParameterValue(`${a}`, `${b}`) === (a === b);
  fc.assert(fc.property(number, number, agrees), { seed: 1 });
});

test("an option's reboot is the same change whatever the live value, and only warns where none can be read", (t) => {
  const settings = { options: { ib_core: { send_queue_size: "256" } } };
  const reboots = (kernel) => tasks({ settings, kernel }).filter(({ effects }) => effects);
  const [first, second] = [128, 64].map(
    (size) => reboots(`loaded\tib_core\nparameter\tib_core.send_queue_size\t${size}`)[0],
  );
  t.like(second, { id: first.id, summary: first.summary, effects: [{ kind: "reboot" }] });
  t.deepEqual(reboots(""), []);
  t.deepEqual(reboots("loaded\tib_core"), []);
  t.regex(
    notices({ settings, kernel: "loaded\tib_core" }),
    /^warning: cannot tell whether ib_core runs with/,
  );
  t.regex(notices({ settings, kernel: "built-in\tib_core" }), /^warning: .*kernel's command line/);
});

const bundle = (name) => ({ bundle: { source: `/srv/${name}` } });
const ofBundle = (rest, os = UBUNTU) => ({ os, settings: mlnx(V58, bundle(`MLNX_OFED_LINUX-${rest}`)) });
const ofDoca = (name, os) => ({ os, settings: doca("2.10.0", bundle(name)) });
const LOCKED = "mode\tnone [integrity] confidentiality";
const DKMS_KEY = "key\tDKMS module signing key: 9f3a: X509.rsa 9f3a []";
const LUSTRE = "package\tkmod-lustre-client\t2.15-1";

for (const [title, given, expected] of [
  ["ConnectX-3 on 4.9", { card: "1003", settings: mlnx("4.9-7.1.0.0") }, /^$/],
  ["ConnectX-3 Pro on 5.1", { card: "1007", settings: mlnx("5.1-0.6.6.0") }, /^refusal: .*ConnectX-3.*4\.9/],
  ["ConnectX-3 on 24.10", { card: "1003", settings: mlnx("24.10-1.1.4.0") }, /^refusal/],
  [
    "ConnectX-2, which is unconfirmed",
    { card: "673c", settings: mlnx("4.9-7.1.0.0") },
    /^warning: as far as is known/,
  ],
  ["ConnectX-2 on Rocky", { card: "673c", os: ROCKY }, /^refusal: the inbox driver/],
  [
    "ConnectX-2 on Rocky with a driver of the site's",
    { card: "673c", os: ROCKY, kernel: "loaded\tmlx4_ib" },
    /^warning/,
  ],
  ["ConnectX-4 on DOCA 2.9", { card: "1013", settings: doca("2.9.3") }, /^$/],
  ["ConnectX-4 on DOCA 2.10", { card: "1013", settings: doca("2.10.0") }, /^refusal/],
  ["ConnectX-8 on DOCA 2.9", { card: "1023", settings: doca("2.9.3") }, /^refusal/],
  ["soft-RoCE on 5.8", { type: "soft-roce", settings: mlnx(V58) }, /^refusal: .*rdma_rxe/],
  ["4.9 on Ubuntu 24.04", { os: system("ubuntu", "24.04"), settings: mlnx("4.9-7.1.0.0") }, /^warning/],
  ["half a version", { settings: mlnx("5.8") }, /^refusal: 5.8 is not a full version/],
  ["the right bundle", ofBundle(`${V58}-ubuntu20.04-x86_64.tgz`), /^$/],
  ["a bundle for Rocky", ofBundle(`${V58}-rhel9.4-x86_64.iso`, ROCKY), /^$/],
  ["a rebuilt bundle", ofBundle(`${V58}-rhel9.4-ext.tgz`, ROCKY), /^$/],
  ["a bundle for Debian", ofBundle(`${V58}-debian11.3-x86_64.tgz`, system("debian", "11")), /^$/],
  ["a bundle for another minor release", ofBundle(`${V58}-rhel9.2-x86_64.tgz`, ROCKY), /^warning/],
  ["a bundle for another major release", ofBundle(`${V58}-rhel8.4-x86_64.tgz`, ROCKY), /^refusal: .*rhel9.4/],
  ["a bundle for another processor", ofBundle(`${V58}-ubuntu20.04-aarch64.tgz`), /^refusal: .*aarch64/],
  [
    "a bundle of another version",
    ofBundle("5.4-3.5.8.0-ubuntu20.04-x86_64.tgz"),
    /^refusal: .*holds MLNX_OFED 5.4/,
  ],
  ["doca-host for Ubuntu", ofDoca("doca-host_2.10.0-093000-25.01-ubuntu2004_amd64.deb", UBUNTU), /^$/],
  [
    "doca-host for another Ubuntu",
    ofDoca("doca-host_2.10.0-093000-25.01-ubuntu2404_amd64.deb", UBUNTU),
    /^refusal/,
  ],
  ["doca-host for Rocky", ofDoca("doca-host-2.10.0-093000_25.01_rhel94.x86_64.rpm", ROCKY), /^$/],
  ["doca-host for RHEL 10", ofDoca("doca-host-2.10.0-093000_25.01_rhel10.x86_64.rpm", ROCKY), /^refusal/],
  ["Secure Boot", { settings: mlnx(V58), signing: LOCKED }, /^refusal: .*key for DKMS/],
  ["Secure Boot by the firmware's word", { settings: mlnx(V58), signing: "efi\t1" }, /^refusal/],
  [
    "Secure Boot without validation",
    { settings: mlnx(V58), signing: "efi\t1\nmode\t[none] integrity" },
    /^$/,
  ],
  [
    "Secure Boot with the key of DKMS",
    { settings: mlnx(V58), signing: `${LOCKED}\n${DKMS_KEY}\ncertificate\t01\t9f3a\t/var/lib/dkms/mok.pub` },
    /^$/,
  ],
  [
    "Secure Boot with the key of an earlier install",
    { settings: mlnx(V58), signing: `${LOCKED}\n${DKMS_KEY}` },
    /^refusal: .*key for DKMS/,
  ],
  [
    "Secure Boot with NVIDIA's key for GPUs",
    { os: ROCKY, settings: mlnx(V58), signing: `${LOCKED}\nkey\tNvidia GPU OOT signing 101` },
    /^refusal/,
  ],
  [
    "4.9 on a later kernel",
    { os: { ...UBUNTU, kernel: "5.15.0-91-generic" }, settings: mlnx("4.9-7.1.0.0") },
    /^warning: .*kernel/,
  ],
  ["the firmware updater", { settings: mlnx(V58, { packages: ["mlnx-fw-updater"] }) }, /^refusal: .*flash/],
  ["Oracle Linux", { os: system("ol", "9.4", ["fedora"]) }, /^$/],
  ["Debian 13", { os: system("debian", "13") }, /^$/],
  ["a later Ubuntu", { os: system("ubuntu", "25.10") }, /^warning: .*ubuntu 25.10.*24.04/],
  ["Amazon Linux", { os: system("amzn", "2", ["centos", "rhel"]) }, /^warning: .*amzn 2/],
  [
    "Secure Boot with a key of the site's",
    { settings: mlnx(V58), signing: `${LOCKED}\nsite-key` },
    /^warning/,
  ],
  [
    "Secure Boot on Rocky",
    { os: ROCKY, settings: mlnx(V58), signing: LOCKED },
    /^refusal: .*mlnx_signing_key/,
  ],
  [
    "Secure Boot with the vendor's key",
    { os: ROCKY, settings: mlnx(V58), signing: `${LOCKED}\nkey\tMellanox` },
    /^$/,
  ],
  [
    "Secure Boot with the vendor's key and DOCA's prebuilt modules",
    { os: ROCKY, settings: doca("3.1.0"), signing: `${LOCKED}\nkey\tMellanox` },
    /^$/,
  ],
  [
    "Secure Boot with the vendor's key and a DOCA that has none",
    { os: ROCKY, settings: doca("3.2.0"), signing: `${LOCKED}\nkey\tMellanox` },
    /^refusal: .*key for DKMS/,
  ],
  [
    "Secure Boot with the key of DKMS and prebuilt modules",
    { os: ROCKY, settings: doca("3.1.0"), signing: `${LOCKED}\nkey\tDKMS module signing key` },
    /^refusal: .*mlnx_signing_key/,
  ],
  ["Lustre", { settings: mlnx(V58), stack: LUSTRE }, /^refusal: .*lustre.*allow_removing/],
  ["Lustre, allowed", { settings: mlnx(V58, { allowRemoving: ["Lustre"] }), stack: LUSTRE }, /^$/],
  [
    "nvidia-peermem",
    { settings: mlnx(V58), modules: "loaded\tnvidia_peermem" },
    /^refusal: .*nvidia-peermem/,
  ],
  [
    "nvidia-peermem with no change of driver",
    { settings: { stack: "inbox" }, modules: "loaded\tnvidia_peermem" },
    /^$/,
  ],
  [
    "an opensm that the inventory does not know",
    { settings: mlnx(V58), stack: "opensm" },
    /^warning: opensm runs/,
  ],
]) {
  test(`judges ${title}`, (t) => t.regex(notices(given), expected));
}

const onDisk = (tag, folder) => `${tag}\t6.1
${tag}\tfilename\t/lib/modules/6.1/${folder}/ib_core.ko.xz
${tag}\tfilename\t/lib/modules/6.1/${folder}/mlx5_core.ko.xz
${tag}\tversion\t5.8-1.1.2
`;

test("a driver that the vendor's installer put there is judged by what is loaded", (t) => {
  const tools = [
    "ofed-scripts",
    "mlnx-ofa_kernel",
    "libibverbs-utils",
    "librdmacm-utils",
    "infiniband-diags",
    "perftest",
  ];
  const stack = `vendor\tMLNX_OFED_LINUX-${V58}:\n${tools.map((name) => `package\t${name}\t1\n`).join("")}`;
  const given = (loaded, folder = "weak-updates") => ({
    os: ROCKY,
    settings: mlnx(V58),
    stack,
    modules: `loaded\tmlx5_core\t${loaded}\n${onDisk("running", folder)}${onDisk("next", folder)}`,
  });
  t.deepEqual(
    tasks(given("5.8-1.1.2")).map(({ id }) => id),
    ["driver:load"],
  );
  t.like(tasks(given("5.4-3.5.8")), {
    length: 1,
    0: { steps: { length: 1 }, effects: [{ kind: "reboot" }] },
  });
  t.regex(notices(given("", "kernel")), /^refusal: .* has no modules for kernel 6.1. Give driver.bundle/);
});

test("the vendor's repository is found by distribution and processor", (t) => {
  const folders = (given) =>
    repositoryFolders(context(given), given.settings).map((url) => new URL(url).pathname);
  const centos = {
    os: system("centos", "7", ["rhel"]),
    stack: "/etc/redhat-release\tCentOS Linux release 7.8.2003 (Core)",
  };
  t.is(
    folders({ ...centos, settings: mlnx("5.0-2.1.8.0") })[0],
    "/public/repo/mlnx_ofed/5.0-2.1.8.0/rhel7.8/x86_64/UPSTREAM_LIBS",
  );
  t.deepEqual(folders({ os: system("rocky", "9.4", ["rhel"], "aarch64"), settings: doca("3.2.0") }), [
    "/public/repo/doca/3.2.0/rhel9.4/arm64-sbsa",
    "/public/repo/doca/3.2.0/rhel9/arm64-sbsa",
  ]);
});

const SHA256_KEY = "https://www.mellanox.com/downloads/ofed/RPM-GPG-KEY-Mellanox-SHA256";

test("RHEL 9 tries the key without SHA-1 first", (t) => {
  const first = (release) => keyAddresses(context({ os: system("rocky", release, ["rhel"]) }), mlnx(V58))[0];
  t.deepEqual(["8.10", "9.4"].map(first), [SHA256_KEY.replace("-SHA256", ""), SHA256_KEY]);
});

test("Oracle Linux gets the vendor's build for its own kernel, and RHEL's for RHEL's", (t) => {
  const folder = (kernel) =>
    repositoryFolders(context({ os: { ...system("ol", "9.4"), kernel } }), mlnx(V58))[0];
  t.regex(folder("5.15.0-205.149.5.1.el9uek.x86_64"), /\/ol9.4\/x86_64$/);
  t.regex(folder("5.14.0-427.13.1.el9_4.x86_64"), /\/rhel9.4\/x86_64$/);
});

test("a driver in place gets a storage package only for storage that does not work", (t) => {
  const added = (storage, more = "") =>
    tasks({
      settings: mlnx(V58),
      stack: `vendor\tMLNX_OFED_LINUX-${V58}:\n${more}`,
      modules: onDisk("running", "updates"),
      storage,
    })[0].summary.includes("nfsrdma");
  t.true(added({ configured: ["nfs-rdma"] }));
  t.false(added({ configured: ["nfs-rdma"], active: ["nfs-rdma"] }));
  t.false(added({ configured: ["nfs-rdma"] }, "package\tvastnfs-modules\t4.0"));
});

test("DOCA's key is looked for beside the vendor's own release first, and never on a mirror", (t) => {
  const settings = doca("3.2.0", { repository: { url: "http://mirror.example.org/doca" } });
  const site = "https://linux.mellanox.com/public/repo/doca";
  t.deepEqual(keyAddresses(context({ settings, os: ROCKY }), settings), [
    `${site}/3.2.0/rhel9.4/x86_64/RPM-GPG-KEY-doca`,
    `${site}/3.2.0/rhel9/x86_64/RPM-GPG-KEY-doca`,
    SHA256_KEY,
    `${site}/GPG-KEY-Mellanox.pub`,
  ]);
  t.is(keyAddresses(context({ settings }), settings)[0], `${site}/3.2.0/ubuntu20.04/x86_64/doca_keyring.gpg`);
});

test("the vendor's UCX comes only for an MPI that is built against it", (t) => {
  const built = [{ stack: "openmpi", prefix: "/sw", origin: { method: "source" } }];
  const ucx = (given) =>
    [...tasks({ settings: mlnx(V58), ...given })[0].steps[0].script.matchAll(/^add_\w+ .*?(ucx\S*)$/gm)].map(
      ([, name]) => name,
    );
  t.deepEqual(ucx({ mpi: [{ stack: "openmpi" }] }), []);
  t.deepEqual(ucx({ mpi: built }), ["ucx"]);
  t.deepEqual(ucx({ mpi: built, installed: { libucx0: "1.12" } }), []);
  t.deepEqual(ucx({ mpi: built, os: ROCKY }), [
    "ucx",
    "ucx-ib",
    "ucx-rdmacm",
    "ucx-cma",
    "ucx-devel",
    "ucx-ib-mlx5",
  ]);
});

/** The vendor's packages without which the first change stops. Of several names for one, the last. */
const required = (given) =>
  [...tasks(given)[0].steps[0].script.matchAll(/^add_or_fail .* (\S+)$/gm)].map(([, name]) => name);

test("the vendor's Open MPI comes where the distribution's does not fit the driver", (t) => {
  const comes = (os, settings) => required({ os, settings, mpi: [{ stack: "openmpi" }] }).includes("openmpi");
  t.true(comes(UBUNTU, doca("2.9.3")));
  t.true(comes(ROCKY, doca("2.9.3")));
  t.true(comes(ROCKY, mlnx(V58)));
  t.false(comes(UBUNTU, mlnx(V58)));
});

test("the vendor's headers come with the driver when an MPI is built", (t) => {
  const come = (mpi) => required({ os: ROCKY, settings: mlnx(V58), mpi }).includes("rdma-core-devel");
  t.true(come([{ stack: "openmpi", prefix: "/sw", origin: { method: "source" } }]));
  t.false(come([]));
});

test("a switch brings the modules of the storage in use, and the packages that the inventory names", (t) => {
  const storage = { active: ["nfs-rdma", "nvme-rdma"] };
  const extra = (more) =>
    required({ settings: mlnx(V58, more), storage }).filter((name) => /nfsrdma|nvme|vma/.test(name));
  t.deepEqual(extra({}), ["mlnx-nfsrdma", "mlnx-nvme"]);
  t.deepEqual(extra({ allowRemoving: ["nfs-rdma"], packages: ["libvma"] }), ["mlnx-nvme", "libvma"]);
});

test("only a manager's node gets the vendor's opensm", (t) => {
  const comes = (manager) =>
    required({ os: ROCKY, settings: mlnx(V58), opensm: { nodes: [manager] } }).includes("opensm");
  t.deepEqual(["n1", "n2"].map(comes), [true, false]);
});

test("dnf holds the vendor's builds of what the distribution has too, until the inbox driver is wanted", (t) => {
  const packages = ["ofed-scripts", "perftest", "ucx"].map((name) => `package\t${name}\t1-1\n`).join("");
  const stack = `vendor\tMLNX_OFED_LINUX-${V58}:\n${packages}`;
  const locks = (settings) =>
    intents({ os: ROCKY, settings, stack }).filter(({ id }) => id?.includes("versionlock.list"));
  t.like(locks(mlnx(V58)), [{ bytes: "perftest-1-1.*\nucx-1-1.*\n" }]);
  t.like(locks(undefined), [{ kind: "keep" }]);
  t.deepEqual(locks({ stack: "inbox" }), []);
});

test("RHEL 7 gets yum, and later releases dnf", (t) => {
  const manager = (release) =>
    intents({ os: system("centos", release, ["rhel"]) }).find(({ kind }) => kind === "packages").manager;
  t.deepEqual(["7", "8", "10.0"].map(manager), ["yum", "dnf", "dnf"]);
});
