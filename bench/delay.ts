import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";

export interface Relay {
  readonly port: number;
  close(): void;
}

/** Passes connections on to a host's sshd, each way after half the delay. Not every kernel has netem. */
export async function delayingRelay(address: string, host: string, milliseconds: number): Promise<Relay> {
  const pass = (from: Socket, to: Socket): void => {
    from.on("data", (chunk) => setTimeout(() => to.write(chunk), milliseconds / 2));
    from.on("close", () => setTimeout(() => to.end(), milliseconds / 2));
    from.on("error", () => to.destroy());
  };
  const server = createServer({ noDelay: true }, (near) => {
    const far = connect({ host, port: 22, localAddress: address, noDelay: true });
    pass(near, far);
    pass(far, near);
  }).listen(0, address);
  await once(server, "listening");
  return { port: (server.address() as AddressInfo).port, close: () => server.close() };
}
