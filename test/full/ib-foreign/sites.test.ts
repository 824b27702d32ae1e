import { provision } from "../../support/cli.js";
import { FOR_THE_USER, setUpByHand } from "../../support/lab-by-hand.js";
import { PORT, until } from "../../support/lab-infiniband.js";
import { testSites } from "../../support/lab-sites.js";
import { install, lab, NODES, on, onAll } from "../../support/lab.js";

const IPOIB = `modprobe -a ib_umad ib_ipoib ib_uverbs rdma_ucm
udevadm settle
ip address add 192.0.2.1$(hostname | tr -dc 0-9)/24 dev ib0; ip link set ib0 up`;

async function reset() {
  if ((await provision(["lab", "reset", "by-hand"])).status === 0) return;
  await lab("reset");
  await setUpByHand(`${IPOIB}\n${FOR_THE_USER}`);
  await Promise.all(
    NODES.map((node) => install(node, `infiniband-diags ${node === "lab1" ? "opensm" : ""}`)),
  );
  await on("lab1", "systemctl restart opensm");
  for (const node of NODES) await until(node, "ping -c 1 -w 1 192.0.2.11 && ping -c 1 -w 1 192.0.2.13");
  await lab("save", "by-hand");
}

testSites("infiniband", reset, {
  "InfiniBand under the packaged opensm": {
    setUp: () =>
      onAll("printf '%s\\n' UCX_NET_DEVICES=$(ls /sys/class/infiniband):1 UCX_TLS=^tcp >>/etc/environment"),
    injure: () => on("lab1", "systemctl stop opensm"),
    finding: "fabric.no-manager lab1,lab2,lab3",
  },
  "InfiniBand with all of UCX's defaults": {
    setUp() {},
    async injure() {
      await lab("cable", "lab3", "down");
      await until("lab3", `grep -q Polling ${PORT.replace(/[^/]*(?=\/ports)/, "*")}/phys_state`);
    },
    finding: "link.down lab3",
  },
});
