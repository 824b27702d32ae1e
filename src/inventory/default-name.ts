import { isAddress } from "../text/ipv4.js";

/** The host name of a node's port on a fabric or partition. The domain goes, since launchers cut a name at its first dot. */
export function defaultName(node: string, network: string, ordinal = 1): string {
  const short = isAddress(node) ? node.replaceAll(".", "-") : node.replace(/\..*/, "");
  return `${short}-${network}${ordinal > 1 ? `-${ordinal}` : ""}`;
}
