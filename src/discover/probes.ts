import { rows, rowsOf } from "../facts/fields.js";
import { fullGuid } from "../facts/subnet-managers.js";
import type { Fact } from "../model/fact.js";
import { sh } from "../text/shell.js";

/** The GUID of the master subnet manager that each active port hears, by "device:port". Needs `sminfo`. */
export const masters: Fact<Readonly<Record<string, string | undefined>>> = {
  name: "masters",
  probe: () => sh`local port device layer state
type -P sminfo >/dev/null || return
for port in /sys/class/infiniband/*/ports/*; do
  read -r layer <"$port/link_layer"
  read -r state <"$port/state"
  [ "$layer $state" = 'InfiniBand 4: ACTIVE' ] || continue
  device=\${port%/ports/*}
  device=\${device##*/} port=\${port##*/}
  printf '%s\t%s\n' "$device:$port" "$(timeout 5 sminfo -C "$device" -P "$port" </dev/null)" &
done
wait`,
  parse: (output) =>
    Object.fromEntries(
      rows(output).map(([port = "", answer = ""]) => [
        port,
        fullGuid(/sm guid (\w+)/.exec(answer)?.[1] ?? ""),
      ]),
    ),
};

export interface VendorDriver {
  /** What `ofed_info -s` says. */
  readonly release?: string;
  readonly docaVersion?: string;
}

export const vendorDriver: Fact<VendorDriver> = {
  name: "vendor-driver",
  probe: () => sh`type -P ofed_info >/dev/null || return
printf 'release\t%s\n' "$(ofed_info -s)"
# On Debian, even a query makes rpm create its database.
if [ -e /etc/debian_version ]; then dpkg-query -W -f 'doca\t\${Version}\n' doca-ofed
else rpm -q --queryformat 'doca\t%{VERSION}\n' doca-ofed
fi`,
  parse(output) {
    const of = rowsOf(output);
    return {
      release: of("release")[0]?.[0]?.replace(/:\s*$/, ""),
      docaVersion: of("doca")[0]?.[0]?.split("-")[0] || undefined,
    };
  },
};

export interface Accounts {
  /** Ordinary accounts that have an ssh key of their own, as a user who launches jobs does. */
  readonly withKey: readonly string[];
  /** The job users of an earlier apply. */
  readonly applied: readonly string[];
  /** An earlier apply left its journal. */
  readonly managed: boolean;
}

export const accounts: Fact<Accounts> = {
  name: "accounts",
  probe: () => sh`local name uid home rest
while IFS=: read -r name _ uid _ _ home rest; do
  ((uid >= 1000 && uid < 60000)) || continue
  for rest in "$home"/.ssh/id_*; do printf 'key\t%s\n' "$name"; break; done
done < <(cat /etc/passwd; [ -z "$SUDO_USER" ] || getent passwd "$SUDO_USER")
while read -r name _ rest _; do
  [ "$rest" != memlock ] || printf 'applied\t%s\n' "$name"
done </etc/security/limits.d/90-provision.conf
[ ! -e /var/lib/provision/journal.json ] || echo managed`,
  parse(output) {
    const of = rowsOf(output);
    return {
      withKey: [...new Set(of("key").flat())],
      applied: of("applied").flat(),
      managed: of("managed").length > 0,
    };
  },
};

export type NameTable = Readonly<Record<string, readonly string[] | undefined>>;

/** The host names that a node knows for these addresses. */
export function namesOf(addresses: readonly string[]): Fact<NameTable> {
  return {
    name: "address-names",
    probe: () =>
      addresses.length === 0
        ? ""
        : sh`RES_OPTIONS='timeout:1 attempts:1' timeout 20 stdbuf -oL getent hosts ${addresses}`,
    parse: (output) =>
      Object.fromEntries(
        output
          .split("\n")
          .map((line) => line.trim().split(/\s+/))
          .map(([address = "", ...names]) => [address, names]),
      ),
  };
}
