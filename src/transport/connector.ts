import type { ClusterNode } from "../model/cluster.js";
import { about, ConnectionError } from "../model/errors.js";
import type { Connector, Session } from "../model/session.js";
import { builtinDialer } from "./builtin-link.js";
import { imageLink } from "./image-link.js";
import { localLink } from "./link.js";
import { becomeRoot, type Started, startLogin } from "./login.js";
import { Descriptors } from "./pacing.js";
import { Routes } from "./routes.js";
import { Secrets } from "./secrets.js";
import { ShellSession } from "./shell-session.js";
import { systemDialer } from "./system-link.js";

interface ConnectorOptions {
  /** Trust and record the key of a host that known_hosts lacks. */
  readonly acceptNew: boolean;
  /** Throws when nobody can be asked. */
  askSecret(prompt: string): Promise<string>;
  onCommand?(node: string, label: string, script: string): void;
}

export function createConnector(options: ConnectorOptions): Connector {
  const secrets = new Secrets((prompt) => options.askSecret(prompt));
  const descriptors = new Descriptors();
  const sessions = new Set<Session>();
  const builtin = new Routes(builtinDialer(options.acceptNew, secrets), secrets, descriptors);
  let system: Routes<string> | undefined;
  let closed = false;

  async function logIn({ name, ssh: { transport, ...destination } }: ClusterNode): Promise<Started> {
    if (transport === "builtin") return builtin.reach(name, destination);
    if (transport === "local") return startLogin(name, localLink(name));
    if (transport === "image") return startLogin(name, await imageLink(name, destination.host));
    system ??= new Routes(systemDialer(options.acceptNew, secrets), secrets, descriptors);
    return system.reach(name, destination);
  }

  return {
    async connect(node) {
      const { name } = node;
      const refuseIfClosed = (): void => {
        if (closed) throw new ConnectionError(about({ name }, ": ", "the run is over"));
      };
      refuseIfClosed();
      const login = await logIn(node);
      try {
        const shell = await becomeRoot(login, secrets);
        refuseIfClosed();
        // The user, then $SSH_CONNECTION: the client's address and port, and the server's.
        const nodeAddress = /\S+(?= \d+$)/.exec(login.announcement)?.[0];
        const session: Session = new ShellSession(
          shell,
          nodeAddress,
          (label, script) => options.onCommand?.(name, label, script),
          () => sessions.delete(session),
        );
        sessions.add(session);
        return session;
      } catch (error) {
        login.link.destroy();
        throw error;
      }
    },

    async close() {
      closed = true;
      await Promise.all([...sessions].map((session) => session.close()));
      builtin.close();
      system?.close();
    },
  };
}
