import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import test from "ava";
import { parse, stringify } from "yaml";
import { provision } from "../support/cli.js";
import { startHosts } from "../support/hosts.js";

const PLAYBOOK = `import { playbook, sysctl } from "provision";
export default playbook(({ node }) => [sysctl("tcp", { "net.ipv4.tcp_keepalive_time": node.vars.keepalive })]);`;

test("an Ansible inventory becomes ours, whose groups carry vars and whose users may be a group", async (t) => {
  const hosts = await startHosts(2);
  t.teardown(hosts.stop);
  const save = (name, text) => writeFile(join(hosts.directory, name), text);
  const run = async (...args) => {
    const result = await provision([...args, "--json"], {
      cwd: hosts.directory,
      env: { HOME: hosts.directory },
    });
    t.is(result.status, 0, result.stdout + result.stderr);
    return result.json;
  };
  await save(
    "hosts.ini",
    "[cpu]\nc1 ansible_host=h1\n[gpu]\nc2 ansible_host=h2\n[compute:children]\ncpu\ngpu\n",
  );
  const inventory = parse(
    (await run("discover", "--hostfile", "hosts.ini", "--ssh-config", hosts.sshConfig)).inventory,
  );
  t.deepEqual(inventory.nodes, { "c[1-2]": { ssh: { host: "h[1-2]" } } });
  t.deepEqual(inventory.groups, { compute: { nodes: "c[1-2]" }, cpu: { nodes: "c1" }, gpu: { nodes: "c2" } });

  inventory.groups.gpu.vars = { keepalive: 222 };
  const more = { users: ["@alice"], vars: { keepalive: 111 }, playbooks: { tcp: { path: "tcp.ts" } } };
  await save("cluster.yaml", stringify({ ...inventory, ...more }));
  await save("tcp.ts", PLAYBOOK);
  const apply = () => run("apply", "cluster.yaml", "--only", "limits,tcp", "--no-verify");
  await apply();
  const seen =
    "cat /proc/sys/net/ipv4/tcp_keepalive_time; grep memlock /etc/security/limits.d/90-provision.conf";
  for (const [at, node] of hosts.nodes.entries())
    t.is((await node.exec(seen)).stdout.trim(), `${111 * (at + 1)}\n@alice - memlock unlimited`);
  t.is((await apply()).changed, 0);
});
