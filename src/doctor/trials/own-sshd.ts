// A trial's login goes through an sshd of its own, with the node's real settings, PAM and keys. It has no port:
// it serves one login, over two pipes that only the job user can open.

import { sh } from "../../text/shell.js";
import type { Workspace } from "../../verify/mpi/workspace.js";
import type { Account } from "../../verify/nodes/facts.js";

const LIFE_SECONDS = 120;

/** Joins its standard streams to that sshd, as ssh's ProxyCommand. */
export const RELAY = Buffer.from(`#!/bin/bash -p
exec 3>"\${0%/*}/to-sshd" 4<"\${0%/*}/from-sshd"
cat <&0 >&3 2>/dev/null &
exec cat <&4 3>&-
`);

/** A root script that starts the sshd, which then outlives it. The workspace needs `RELAY` under the name "relay". */
export function startSshd({ folder, tag }: Workspace, { uid }: Account): string {
  const serve = sh`echo started; exec <${folder}/to-sshd >${folder}/from-sshd
exec timeout ${LIFE_SECONDS} "$(type -P sshd)" -i -E ${folder}/sshd.log`;
  return sh`mkfifo -m 600 ${folder}/{to,from}-sshd && chown ${uid} ${folder}/{to,from}-sshd &&
  read -r _ < <(unset PROVISION_JOB; PROVISION_VERIFY=${tag} exec setsid bash -c ${serve} 2>/dev/null)`;
}

/** Takes the place of ssh for a launcher: it logs in to the peer as usual, and from there into the trial's sshd. */
export function sshThroughRelay({ folder }: Workspace, peer: string): Buffer {
  const options = [
    sh`ProxyCommand=ssh -o BatchMode=yes -o ControlPath=none -- ${peer} ${folder}/relay`,
    "ControlPath=none",
  ];
  return Buffer.from(sh`#!/bin/bash -p
ours=${folder}:
PATH=\${PATH//"$ours"/}
exec ssh ${options.flatMap((option) => ["-o", option])} "$@"
`);
}
