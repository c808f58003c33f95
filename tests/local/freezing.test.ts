import { once } from "node:events";
import { join } from "node:path";
import { describe, expect, it, onTestFinished } from "vitest";
import { Machine } from "../../src/host/index.js";
import { tempRoot } from "../support/local.js";
import {
  connect,
  eventually,
  ISOLATIONS,
  output,
  sleepers,
  startClient,
  startDaemon,
  uniqueSeconds,
} from "./helpers.js";

describe.for(ISOLATIONS)("with isolation %s", (isolation) => {
  it("leaves a terminal with its foreground program through 40 suspensions", async () => {
    const box = await (await connect({ isolation })).sandboxes.create();
    const command = ["bash", "--norc", "-i"];
    const shell = await box.terminals.start({ command, columns: 80, rows: 24 });
    await shell.write(`sh -c ': >ready; read -r line; echo "$line" >heard'; exit\n`);
    await eventually(() => box.fileExists("ready")).toBe(true);
    for (let round = 0; round < 40; round += 1) {
      await box.suspend();
      await box.resume();
    }
    await shell.write("exit 7\n");
    expect((await shell.wait()).exitCode).toBe(0);
    expect(await box.readTextFile("heard")).toBe("exit 7\n");
  });

  it("does not restart a process that the guest had stopped itself", async () => {
    const box = await (await connect({ isolation })).sandboxes.create();
    const [running, stopped] = [await startDaemon(box), uniqueSeconds()];
    await output(box, `setsid sh -c 'echo $$ >pid; exec sleep ${stopped}' >/dev/null 2>&1 &`);
    await eventually(() => sleepers(stopped)).toEqual(["S"]);
    await output(box, 'kill -s STOP "$(cat pid)"');
    await eventually(() => sleepers(stopped)).toEqual(["T"]);
    await box.snapshot();
    await box.suspend();
    await box.resume();
    await eventually(() => sleepers(running)).toEqual(["S"]);
    expect(sleepers(stopped)).toEqual(["T"]);
  });

  it("runs again when a client is killed during a snapshot", async () => {
    const config = { root: tempRoot(), isolation };
    const box = await (await connect(config)).sandboxes.create();
    const daemon = await startDaemon(box);
    const client = await startClient("capture", { config, reference: box.reference });
    await once(client.stdout, "data");
    expect(sleepers(daemon)).toEqual(["T"]);
    client.kill("SIGKILL");
    await eventually(() => sleepers(daemon)).toEqual(["S"]);
    expect([(await box.inspect()).state, await output(box, "echo up")]).toEqual([
      "running",
      "up\n",
    ]);
  });
});

it("closes a channel at its first write after a freeze", async () => {
  const machine = new Machine({ directory: join(tempRoot(), "machine") });
  onTestFinished(() => machine.remove());
  const stream = await machine.open("exec cat", { closesWhenFrozen: true });
  stream.write("before");
  expect(String((await once(stream, "data"))[0])).toBe("before");
  await machine.freeze();
  stream.write("after");
  expect(await once(stream, "error")).toMatchObject([{ effect: "none" }]);
  expect(stream.destroyed).toBe(true);
});
