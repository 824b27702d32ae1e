import test from "ava";
import { LINK, table, touching } from "../../support/doctor-cases.js";

const hangs = () => "hung";

table(test, [
  [
    "too little locked memory names the file",
    {
      n2: {
        memlock: 64,
        policy: { limits: [{ file: "/etc/security/limits.d/9.conf", text: "alice - memlock 64" }] },
      },
      drift: [],
    },
    "user.memlock n2",
    /"fix":"Change the memlock line in \/etc\/security\/limits.d\/9.conf/,
  ],
  [
    "sshd without PAM",
    { n2: { memlock: 64, policy: { sshdAppliesLimits: false } }, drift: [] },
    "user.memlock n2",
    /UsePAM/,
  ],
  [
    "a batch daemon's own limit",
    { n3: { policy: { daemons: [{ name: "slurmd", memlockKib: 64 }] } } },
    "user.daemon-memlock n3",
  ],
  ["too few open files", { n3: { remote: { limits: { n: "16" } } }, job: hangs }, "user.limit n3"],
  [
    "an unknown host key is the caller's",
    { login: (from) => from === "n2" && "Host key verification failed." },
    "ssh.host-key n2",
  ],
  [
    "a changed host key is its owner's",
    { login: (_, to) => to === "n3" && "REMOTE HOST IDENTIFICATION HAS CHANGED" },
    "ssh.host-key n3",
  ],
  [
    "a key on the first node only breaks tree launches",
    { login: (from) => from !== "n1" && "Permission denied (publickey)." },
    "ssh.refused n2,n3",
  ],
  [
    "two independent faults are two findings, the lower first",
    { count: 4, n1: { memlock: 64 }, link: touching("n3", LINK.dead) },
    "address.unreachable n3",
    "user.memlock n1",
  ],
]);
