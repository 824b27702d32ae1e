import test from "ava";
import { fakeAdapters, SYSFS } from "../stand-ins/sysfs.js";
import { onHosts } from "../support/cli.js";
import { startHosts } from "../support/hosts.js";

const UNITS = "/etc/systemd/system";
const STATE = `${SYSFS}/class/infiniband/*0/ports/1/state`;

test("the boot waits for each fabric's port and addresses, up to its limit", async (t) => {
  const cards = [
    { ports: [{ netdev: "ib0" }] },
    { name: "eth_card", ports: [{ netdev: "ens1", linkLayer: "Ethernet", address: "203.0.113.1" }] },
  ];
  const hosts = await startHosts(1, { setup: fakeAdapters(cards) });
  t.teardown(() => hosts.stop());
  const [host] = hosts.nodes;
  const inventory = (wait) =>
    onHosts(hosts, {
      fabrics: {
        ib: { type: "infiniband", subnet: "192.0.2.0/24", ...wait },
        fast: { type: "roce", subnet: "203.0.113.0/24", ...wait },
      },
      nodes: {
        h1: {
          hcas: [
            { fabric: "ib", address: "192.0.2.1" },
            { fabric: "fast", address: "203.0.113.1" },
          ],
        },
      },
    });
  const apply = async (wait) => {
    const result = await (await inventory(wait)).apply("--only", "ipoib,roce", "--yes");
    t.is(result.status, 0, result.stdout);
  };
  const boot = (fabric, before = "") =>
    host.exec(
      `${before}\neval "$(sed -n 's/^ExecStart=//p' ${UNITS}/network-online.target.wants/provision-wait-${fabric}.service)" 2>&1`,
      { check: false },
    );

  await apply({ wait_at_boot: 2 });
  t.is(
    (await host.exec(`systemd-analyze verify --man=no ${UNITS}/provision-wait-ib.service 2>&1`)).stdout,
    "",
  );
  t.regex(
    (await host.exec(`cat ${UNITS}/provision-wait-ib.service`)).stdout,
    /^Before=network-online.target/m,
  );
  t.like(await boot("fast"), { status: 0 });
  t.like(await boot("ib", `cd ${SYSFS}/class/infiniband; mv mlx5_0 ibp3s0`), { status: 0 });
  t.like(await boot("ib", `echo '2: INIT' | tee ${STATE} >/dev/null`), {
    status: 1,
    stdout: "fabric ib is not ready after 2 s: port 1 of ibp3s0 is INIT, expected ACTIVE\n",
  });
  t.like(await boot("fast", "ip link set ens1~ down"), {
    status: 1,
    stdout: "fabric fast is not ready after 2 s: ens1 has 203.0.113.1, but no carrier\n",
  });

  await apply({});
  t.is((await host.exec(`find ${UNITS} /etc/provision -name '*wait-ib*' -o -name '*wait-fast*'`)).stdout, "");
});
