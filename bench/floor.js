// The least that any tool over ssh must do: one connection and one command for each host, all at once.
import { readFileSync } from "node:fs";
import process from "node:process";
import ssh2 from "ssh2";

const [key, localAddress, ...endpoints] = process.argv.slice(2);
const privateKey = readFileSync(key);

for (const [host, port] of endpoints.map((endpoint) => endpoint.split(":"))) {
  const client = new ssh2.Client();
  client.on("ready", () =>
    client.exec("true", (error, stream) => {
      if (error) throw error;
      stream.resume().on("close", (status) => {
        if (status !== 0) throw new Error(`the command ended with ${status} on ${host}`);
        client.end();
      });
    }),
  );
  client.connect({ host, port: Number(port), localAddress, username: "admin", privateKey, readyTimeout: 0 });
  client.setNoDelay(true);
}
