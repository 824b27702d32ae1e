import type { Intent } from "../../src/model/playbook.js";
import { asGuest, givesAddress } from "./as-guest.js";
import { asOwner } from "./as-owner.js";
import { atBoot } from "./boot.js";
import { chooseManager } from "./choose.js";
import { unusable } from "./conflicts.js";
import type { Link, NetworkFacts } from "./link.js";
import { child } from "./live.js";
import { asTask, type Setting } from "./setting.js";
import { arpSettings } from "./shared-subnet.js";

interface Extras {
  /** Set after the address, and again at each boot. */
  readonly settings?: readonly Setting[];
  readonly children?: readonly Link[];
}

/** One interface, live and after a boot. */
export function configure(
  link: Link,
  facts: NetworkFacts,
  { settings = [], children = [] }: Extras = {},
): Intent[] {
  const refused = unusable(link, facts);
  if (refused) return [refused];
  const choice = chooseManager(link, facts);
  const { theirs } = choice;
  const { intents, forBoot } =
    theirs && givesAddress(link, theirs, facts) ? asGuest(link, theirs, facts) : asOwner(link, choice, facts);
  const leftToUs = children.filter((one) => {
    const { manager, theirs } = chooseManager(one, facts);
    return !manager?.createsChildren && !(theirs && givesAddress(one, theirs, facts));
  });
  return [
    ...atBoot(link.netdev, [...forBoot, ...settings, ...leftToUs.flatMap(child)]),
    ...child(link).map((setting) => asTask(link.netdev, setting)),
    // Before the address, so that no peer learns it from the wrong port.
    ...arpSettings(link, facts),
    ...intents,
    ...settings.map((setting) => asTask(link.netdev, setting)),
    ...children.flatMap((one) => configure(one, facts)),
  ];
}
