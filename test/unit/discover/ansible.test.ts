import { mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import test from "ava";
import { listHosts } from "../../../src/discover/host-lists.js";

async function read(t, inventory, files = {}) {
  const folder = await mkdtemp(join(tmpdir(), "provision-ansible-"));
  t.teardown(() => rm(folder, { recursive: true }));
  for (const [name, text] of Object.entries({ hosts: inventory, ...files })) {
    await mkdir(dirname(join(folder, name)), { recursive: true });
    await writeFile(join(folder, name), text);
  }
  const { hosts, remarks } = await listHosts({ ranges: [], hostfile: join(folder, "hosts") });
  const login = (ssh) => Object.entries(ssh).flatMap(([key, value]) => (value ? `${key}=${value}` : []));
  return {
    hosts: hosts.map(({ name, groups, ssh }) => [name, groups.toSorted().join(), ...login(ssh)].join(" ")),
    remarks: remarks.map(({ text }) => text),
  };
}

const INI = `; the site
head ansible_host=192.0.2.1 ansible_user="ad min"  # the login node

[cpu]
c[08:09]:2222
[gpu]
g-[a:b] ansible_user=root
c09
[compute:children]
cpu
gpu
[compute:vars]
ansible_user = hpc
ansible_ssh_common_args='-o ProxyJump=me@head'
[gpu:vars]
ansible_user=gpu
[all:vars]
ansible_user=nobody
`;

const YAML = `all:
  vars: { ansible_user: nobody }
  hosts:
    head: { ansible_host: 192.0.2.1, ansible_user: ad min }
  children:
    compute:
      vars: { ansible_user: hpc, ansible_ssh_common_args: -J me@head }
      children:
        cpu:
          hosts:
            c[08:09]: { ansible_port: 2222 }
        gpu:
          vars: { ansible_user: gpu }
          hosts:
            g-[a:b]: { ansible_user: root }
            c09:
`;

for (const [syntax, text] of Object.entries({ INI, YAML })) {
  test(`${syntax}: ranges, children and variables, also as Windows saves it`, async (t) => {
    for (const saved of [text, `\ufeff${text.replaceAll("\n", "\r\n")}`]) {
      t.deepEqual(await read(t, saved), {
        hosts: [
          "head  host=192.0.2.1 user=ad min",
          "c08 compute,cpu user=hpc port=2222 jump=me@head",
          "c09 compute,cpu,gpu user=gpu port=2222 jump=me@head",
          "g-a compute,gpu user=root jump=me@head",
          "g-b compute,gpu user=root jump=me@head",
        ],
        remarks: [],
      });
    }
  });
}

test("group_vars win over the file's groups, and host_vars over its hosts", async (t) => {
  const { hosts, remarks } = await read(t, "[a]\nn[1:5:2] ansible_port=1\n[a:vars]\nansible_user=x", {
    "group_vars/all/login.yml":
      "ansible_user: y\nansible_port: 2\nansible_host: '{{ inventory_hostname }}-m'",
    "group_vars/all/vault.yml": "$ANSIBLE_VAULT;1.1;AES256\n3031",
    "host_vars/n3": "ansible_port: 3",
  });
  t.deepEqual(hosts, [
    "n1 a host=n1-m user=y port=1",
    "n3 a host=n3-m user=y port=3",
    "n5 a host=n5-m user=y port=1",
  ]);
  t.deepEqual(remarks, ["not read, as it is encrypted"]);
});

test("what is not taken is said, and a password is not repeated", async (t) => {
  const { hosts, remarks } = await read(
    t,
    `a ansible_password=secret\nb ansible_user="{{ me }}"\nc ansible_connection=winrm\nd ansible_ssh_extra_args=-C`,
  );
  t.deepEqual(hosts, ["a ", "b ", "d "]);
  t.regex(
    remarks.join("\n"),
    /^its password .*\nansible_user was not taken.*\nleft out.* winrm .*\n.*further ssh options/,
  );
  t.notRegex(remarks.join(), /secret/);
});

for (const [text, message] of [
  ["[a]\nn[01:4]", /hosts:2: "n\[01:4\]" has \[01:4\], expected a range/],
  ["[a]\nn[1:99999999]", /hosts:2: .* expected a range/],
  ["[a]\nn1 n2", /hosts:2: "n2" is not a variable/],
  ["[a:child]\nb", /hosts:1: the section is of the kind "child"/],
  ["[a:children]\nb\n[b:children]\na", /the group a is its own child/],
  ["all:\n  hosts:\n    - n1", /hosts of all is a list, expected a map/],
  ["all:\n  hosts:\n  n1: [", /hosts:3: not valid YAML/],
  ["all:\n  hosts: *none", /not valid YAML/],
]) {
  test(`${JSON.stringify(text)} is refused`, (t) => t.throwsAsync(read(t, text), { message }));
}
