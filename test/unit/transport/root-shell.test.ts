import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import test from "ava";
import { shellScript } from "../../../src/text/shell.js";
import { MarkedStream, textRequests } from "../../../src/transport/shell-protocol.js";
import { until } from "../../support/hosts-connect.js";

function startShell(t, silenceSeconds) {
  const program = shellScript("src/transport/root-shell.sh", { _p_silence_seconds: silenceSeconds });
  const shell = spawn("bash", ["--norc", "-c", 'eval "$1"', "provision", program]);
  t.teardown(() => shell.stdin.destroy());
  const stdout = new MarkedStream(shell.stdout, 1000);
  // A shell that ends takes every process on the machine that has its tag with it.
  const start = (script) =>
    shell.stdin.write(Buffer.concat([...textRequests(script), Buffer.from(`run ${randomUUID()}\n`)]));
  return { shell, stdout, start, ended: once(shell, "exit") };
}

function isGone(pid) {
  try {
    return readFileSync(`/proc/${pid}/stat`, "utf8").includes(") Z ");
  } catch {
    return true;
  }
}

test("a controller that falls silent in the middle of a script ends the shell and what it runs", async (t) => {
  const { shell, stdout, start, ended } = startShell(t, 2);
  start("echo started $BASHPID; exec sleep 40");
  shell.stdin.write("text 1000\nonly a part");
  const { value: sleeper } = await stdout.until("started ");
  t.false(isGone(sleeper));
  await ended;
  t.true(isGone(sleeper));
});

test("the watchdog goes with the shell, though detached work stays, and a script can wait for its own jobs", async (t) => {
  const { shell, stdout, start, ended } = startShell(t, 500);
  // The script must not end before the sleeper has left its process group, or it counts as a leftover.
  start(`true & wait
    read -r detached < <(exec setsid sh -c 'echo $$; exec sleep 40' </dev/null 2>&1)
    echo "pids $_p_watchdog_PID $detached"`);
  const [watchdog, detached] = (await stdout.until("pids ")).value.split(" ").map(Number);
  t.teardown(() => process.kill(detached));
  await stdout.until(":end");
  t.false(isGone(watchdog));
  shell.stdin.end("done\n");
  await ended;
  await until(() => isGone(watchdog));
  t.false(isGone(detached));
});
