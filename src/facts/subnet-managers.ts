import { fabricOf } from "../model/cluster.js";
import type { Fact, Scope } from "../model/fact.js";
import { raw, sh } from "../text/shell.js";
import { rowsOf } from "./fields.js";

/** Holds one folder for each fabric whose manager we run. */
export const MANAGER_FOLDER = "/etc/provision/opensm";

export interface ManagerProcess {
  readonly pid: number;
  /** Set when it runs on our configuration for this fabric. */
  readonly fabric?: string;
  /** Its port GUID. Absent when opensm chose the port: the first with a link. */
  readonly guid?: string;
  readonly unit?: string;
  readonly inContainer: boolean;
}

/** What our partitions file of one fabric says now. */
export interface WrittenPartitions {
  readonly members: readonly { readonly node: string; readonly guid: string }[];
  readonly broadcastGroups: readonly { readonly pkey: number; readonly mtuCode: number }[];
}

export interface SubnetManagers {
  readonly processes: readonly ManagerProcess[];
  /** By fabric. */
  readonly written: Readonly<Record<string, WrittenPartitions>>;
}

/** Bash that runs `body` for each opensm, with its folder in `$process` and its command line in `$words`. */
export function forEachManager(body: string): string {
  return sh`for process in /proc/[0-9]*; do
  { read -r name <"$process/comm"; } 2>/dev/null && [ "$name" = opensm ] || continue
  words=()
  while IFS= read -rd '' word; do words+=("$word"); done <"$process/cmdline" || continue
  [ \${#words[@]} -gt 0 ] || continue
  ${raw(body)}
done`;
}

export function decidesOnManagers({ cluster, node }: Scope): boolean {
  return node.hcas.some((hca) => fabricOf(cluster, hca).opensm !== undefined);
}

const DESCRIBE_PROCESS = sh`unit= guid= config= place=container
  while IFS= read -r line; do
    case $line in 0::*.service | *:name=systemd:*.service) unit=\${line##*/} ;; esac
  done <"$process/cgroup"
  [ ! "$process/root" -ef / ] || place=host
  for ((index = 1; index < \${#words[@]}; index++)); do
    word=\${words[index]}
    case $word in
      -g | --guid) guid=\${words[index + 1]} ;;
      -F | --config) config=\${words[index + 1]} ;;
      --guid=*) guid=\${word#*=} ;;
      --config=*) config=\${word#*=} ;;
      -g*) guid=\${word#-g} ;;
    esac
  done
  for file in "\${config:-/etc/opensm/opensm.conf}" "\${config:-/etc/rdma/opensm.conf}"; do
    [ -n "$guid" ] || while read -r word line _; do [ "$word" != guid ] || guid=$line; done <"$file"
  done
  printf 'process\t%s\t%s\t%s\t%s\t%s\n' "\${process#/proc/}" "$guid" "$config" "$unit" $place`;

export const subnetManagers: Fact<SubnetManagers> = {
  name: "subnet-managers",
  probe: (scope) =>
    decidesOnManagers(scope)
      ? sh`local process name words word index unit guid config place file line fabric
${raw(forEachManager(DESCRIBE_PROCESS))}
for file in ${MANAGER_FOLDER}/*/partitions.conf; do
  fabric=\${file%/*}
  while read -r line; do printf 'written\t%s\t%s\n' "\${fabric##*/}" "$line"; done <"$file"
done`
      : "",
  parse(output) {
    const of = rowsOf(output);
    const written = of("written");
    const fabrics = [...new Set(written.map(([fabric = ""]) => fabric))];
    const linesOf = (fabric: string): string[] =>
      written.flatMap(([name, ...line]) => (name === fabric ? [line.join(" ")] : []));
    return {
      processes: of("process").map(parseProcess),
      written: Object.fromEntries(fabrics.map((fabric) => [fabric, parsePartitions(linesOf(fabric))])),
    };
  },
};

/** As 0x and 16 lower-case digits. Zero is opensm's word for "any port". */
export function fullGuid(text: string): string | undefined {
  const digits = /^(?:0x)?0*([1-9a-f][\da-f]{0,15})$/.exec(text.toLowerCase())?.[1];
  return digits && `0x${digits.padStart(16, "0")}`;
}

function parseProcess([pid, guid = "", config = "", unit, place]: readonly string[]): ManagerProcess {
  const ours = config.startsWith(`${MANAGER_FOLDER}/`);
  return {
    pid: Number(pid),
    fabric: ours ? config.split("/").at(-2) : undefined,
    guid: fullGuid(guid),
    unit: unit || undefined,
    inContainer: place === "container",
  };
}

function parsePartitions(lines: readonly string[]): WrittenPartitions {
  const matches = (pattern: RegExp): string[][] => lines.map((line) => pattern.exec(line)?.slice(1) ?? []);
  return {
    members: matches(/^(0x[\da-f]{16})=\w+\W+# (\S+)$/).flatMap(([guid, node]) =>
      guid && node ? [{ node, guid }] : [],
    ),
    broadcastGroups: matches(/^[\w-]+=(0x[\da-f]+), ipoib, mtu=(\d)/).flatMap(([pkey, mtuCode]) =>
      pkey ? [{ pkey: Number(pkey), mtuCode: Number(mtuCode) }] : [],
    ),
  };
}
