import { raw, sh } from "../text/shell.js";
import { aptTransactions } from "./apt-transactions.js";
import type { PackageManager } from "./platform.js";

/** `apt-get` that asks nothing, keeps edited configuration files and waits for another apt to end. */
const APT_GET =
  "DEBIAN_FRONTEND=noninteractive NEEDRESTART_MODE=l apt-get -q -y -o DPkg::Lock::Timeout=600 -o Dpkg::Options::=--force-confdef -o Dpkg::Options::=--force-confold";

const finishInterrupted = sh`if [ -n "$(ls /var/lib/dpkg/updates)$(dpkg --audit)" ]; then
  DEBIAN_FRONTEND=noninteractive dpkg --force-confdef --force-confold --configure -a || true
  ${raw(APT_GET)} --no-remove --no-install-recommends --fix-broken install
fi`;

export const apt: PackageManager = {
  name: "apt",
  listInstalled: (names) =>
    sh`dpkg-query -W -f '\${db:Status-Status} \${Package}\n' -- ${names} | while read -r state name; do
  case $state in installed | triggers-*) echo "$name" ;; esac
done`,
  // One dead third-party repository fails the update, and need not fail the install.
  install: (names) => sh`${raw(APT_GET)} update || true
${raw(finishInterrupted)}
${raw(APT_GET)} --no-remove --no-install-recommends --no-upgrade install -- ${names}`,
  finishInterrupted,
  transactions: () => aptTransactions(APT_GET),
  repositoryIndex: "Release",
};
