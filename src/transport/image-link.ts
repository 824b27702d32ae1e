import { spawn } from "node:child_process";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { about, ConnectionError } from "../model/errors.js";
import { shellScript } from "../text/shell.js";
import { type Channel, ignore, type Link, processChannel } from "./link.js";
import { LOCK_IS_HELD } from "./shell-protocol.js";

const NAMESPACES = ["--mount", "--pid", "--uts", "--ipc"];

/** What would change this machine's kernel, network, clock or hardware. */
const WITHHELD = "--bounding-set=-sys_module,-sys_boot,-sys_time,-sys_rawio,-net_admin";

const PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

/** The root folder of a node image on this machine. Commands run in it with chroot. */
export async function imageLink(name: string, folder: string): Promise<Link> {
  const proxies = Object.entries(process.env).filter(([variable]) => /_proxy$/i.test(variable));
  // Detached, so that Ctrl-C reaches us alone and we decide how the session ends.
  const options = { detached: true, env: { ...Object.fromEntries(proxies), PATH, HOME: "/root" } };
  const script = shellScript("src/transport/enter-image.sh", { folder, held_status: LOCK_IS_HELD });
  const holder = spawn(
    "unshare",
    [...NAMESPACES, "--fork", "--kill-child", "bash", "--norc", "-c", script],
    options,
  );
  holder.stdin.on("error", ignore);
  const errors = text(holder.stderr);
  const ended = new Promise<number | string | null>((resolve) =>
    holder.on("close", resolve).on("error", ({ message }) => resolve(message)),
  );
  const first = await createInterface(holder.stdout)[Symbol.asyncIterator]().next();
  if (first.done) {
    const end = await ended;
    throw end === LOCK_IS_HELD
      ? new ConnectionError(
          about({ name }, ": ", `another run is working in ${folder}`),
          "Wait for it to end.",
        )
      : new ConnectionError(
          about({ name }, ": ", `cannot enter ${folder}: ${(await errors).trim() || end}`),
          "Run provision as root, outside a container, on a machine that can run the image's programs.",
        );
  }
  const channels: Channel[] = [];
  const enter = ["--target", first.value, ...NAMESPACES, "setpriv", WITHHELD, "chroot", folder];
  return {
    open(command) {
      const channel = processChannel(
        spawn("nsenter", [...enter, "bash", "--norc", "-c", command], options),
        () => undefined,
      );
      channels.push(channel);
      return Promise.resolve(channel);
    },
    destroy() {
      for (const channel of channels) channel.destroy();
      holder.stdin.end();
    },
  };
}
