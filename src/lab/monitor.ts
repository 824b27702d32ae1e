import { open } from "node:fs/promises";
import { connect } from "node:net";
import { createInterface } from "node:readline";
import { ProvisionError } from "../model/errors.js";
import type { Guest } from "./guests.js";
import { tail } from "./host.js";
import { RENEW } from "./names.js";
import { statePath } from "./paths.js";

interface Reply {
  readonly id?: string;
  readonly return?: string;
  readonly error?: { readonly desc: string };
}

/** Runs a QEMU monitor command of the kind that prints nothing unless it fails. */
export async function monitor(guest: Guest, command: string): Promise<void> {
  const complaint = await ask(guest, command).catch((error: Error) => error.message);
  if (complaint === "") return;
  throw new ProvisionError(
    `${guest.name}: QEMU could not do "${command}": ${complaint.trim()}\n${tail(statePath(`${guest.name}.log`))}`.trim(),
    `Check for a full disk. To start afresh: ${RENEW}`,
  );
}

async function ask(guest: Guest, command: string): Promise<string> {
  // Going through the open folder keeps the socket's path short, however long the home's is.
  const folder = await open(statePath(guest.name));
  const socket = connect(`/proc/self/fd/${folder.fd}/monitor.sock`);
  try {
    socket.setTimeout(300_000, () => socket.destroy(new Error("no answer within 300 s")));
    socket.write(JSON.stringify({ execute: "qmp_capabilities" }));
    socket.write(
      JSON.stringify({
        execute: "human-monitor-command",
        arguments: { "command-line": command },
        id: "ours",
      }),
    );
    for await (const line of createInterface({ input: socket })) {
      const reply = JSON.parse(line) as Reply;
      if (reply.id === "ours") return reply.error?.desc ?? reply.return ?? "";
    }
    return "it ended without an answer";
  } finally {
    socket.destroy();
    await folder.close();
  }
}
