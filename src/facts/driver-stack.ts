import type { Fact } from "../model/fact.js";
import { raw, sh } from "../text/shell.js";
import { anyOf, HAS_VENDOR_MPI, OPENSM_RUNS, VENDOR_PACKAGES } from "./driver-packages.js";
import { byKey, rowsOf } from "./fields.js";

/** Exists from the first changed package of a driver change until its end. */
export const UNFINISHED_CHANGE = "/var/lib/provision/driver-unfinished";

const OF_INTEREST = "ofed|mlnx|ibverbs|rdmacm|infiniband|perftest|ucx|lustre|gpfs|beegfs|peer.?mem";

/** Beyond the first two, these are read only where a vendor's stack is wanted or has to go. */
export interface DriverStack {
  /** What `ofed_info -s` says, such as "MLNX_OFED_LINUX-5.8-1.1.2.1". Absent without a vendor's stack. */
  readonly vendor?: string;
  readonly unfinished: boolean;
  /** Versions of the wholly installed packages that bear on a driver change. */
  readonly packages: Readonly<Record<string, string>>;
  /** On the way to `inbox`: packages that would go with the vendor's own. */
  readonly dependents: readonly string[];
  readonly vendorMpi: boolean;
  readonly opensmRuns: boolean;
  /** With the minor number, which the os-release of CentOS 7 leaves out. */
  readonly redHatRelease?: string;
}

const DEBS = sh`dpkg-query -W -f '\${db:Status-Status} \${Package} \${Version}\n' | sed -n 's/^installed //p'`;
const RPMS = sh`rpm -qa --queryformat '%{NAME} %{VERSION}-%{RELEASE}\n'`;

const DEPENDENTS = sh`
names=$(cut -d ' ' -f 1 <<<"$packages" | grep -E ${anyOf(VENDOR_PACKAGES)})
if [ -z "$names" ]; then :
elif [ -n "$debian" ]; then apt-get -s remove $names | sed -n 's/^Remv \([^ :]*\).*/dependent\t\1/p'
else rpm -e --test $names 2>&1 | sed -n 's/.* needed by (installed) \(.*\)-[^-]*-[^-]*$/dependent\t\1/p'
fi
! ${raw(HAS_VENDOR_MPI)} || echo vendor-mpi`;

export const driverStack: Fact<DriverStack> = {
  name: "driverStack",
  probe({ node }) {
    const stack = node.driver?.stack;
    const presence = sh`
local vendor= debian= packages names
if type -P ofed_info >/dev/null; then vendor=yes; printf 'vendor\t%s\n' "$(ofed_info -s)"; fi
[ ! -e ${UNFINISHED_CHANGE} ] || { vendor=yes; echo unfinished; }`;
    if (stack === undefined) return presence;
    return sh`${raw(presence)}
${raw(stack === "inbox" ? '[ -n "$vendor" ] || return' : "")}
if [ -e /etc/redhat-release ] || [ ! -e /etc/debian_version ]; then packages=$(${raw(RPMS)})
else debian=yes packages=$(${raw(DEBS)})
fi
sed -En ${String.raw`/^\S*(${OF_INTEREST})/s/^(\S+) /package\t\1\t/p`} <<<"$packages"
! ${raw(OPENSM_RUNS)} || echo opensm
show /etc/redhat-release
${raw(stack === "inbox" ? DEPENDENTS : "")}`;
  },
  parse(output) {
    const of = rowsOf(output);
    const [vendor] = of("vendor").map(([text = ""]) => text.replace(/:\s*$/, ""));
    return {
      vendor,
      unfinished: of("unfinished").length > 0,
      packages: byKey(of("package")),
      dependents: [...new Set(of("dependent").flat())],
      vendorMpi: of("vendor-mpi").length > 0,
      opensmRuns: of("opensm").length > 0,
      redHatRelease: /release (\d+\.\d+)/.exec(of("/etc/redhat-release").flat().join())?.[1],
    };
  },
};
