// A client in a process of its own: client.mjs JOB INPUT prints what the job returns.
import { createSocket } from "node:dgram";
import { once } from "node:events";
import fs from "node:fs/promises";
import { syncBuiltinESMExports } from "node:module";
import { type AddressInfo, createServer } from "node:net";
import {
  Beachside,
  type BeachsideClient,
  type CreateInput,
  type SandboxReference,
} from "beachside";
import { local, type LocalOptions } from "beachside/local";
import { Machine, type MachineOptions } from "../../src/host/index.js";

const input: {
  config?: LocalOptions;
  create?: CreateInput;
  script: string;
  hosts: string[];
  names: Record<string, string>;
  reference: SandboxReference;
  machine: MachineOptions;
} = JSON.parse(process.argv[3]!);
const sh = (script: string) => ({ command: { kind: "shell" as const, script } });

async function awaitParent() {
  console.log("waiting");
  await once(process.stdin.resume(), "end");
}

/** A resolver on this network's loopback. Gives the names that it is asked for. */
async function serveNames(addresses: Record<string, string>) {
  const asked = new Set<string>();
  const server = createSocket("udp4").on("message", (query, from) => {
    const labels: string[] = [];
    let at = 12;
    while (query[at]) labels.push(query.toString("latin1", at + 1, (at += query[at]! + 1)));
    asked.add(labels.join("."));
    const address = query.readUInt16BE(at + 1) === 1 && addresses[labels.join(".")];
    const answer = address
      ? [0xc0, 12, 0, 1, 0, 1, 0, 0, 0, 60, 0, 4, ...address.split(".").map(Number)]
      : [];
    const head = [query[0]!, query[1]!, 0x81, 0x80, 0, 1, 0, address ? 1 : 0, 0, 0, 0, 0];
    server.send(
      Buffer.from([...head, ...query.subarray(12, at + 5), ...answer]),
      from.port,
      from.address,
    );
  });
  await once(server.bind(53, "127.0.0.1").unref(), "listening");
  return asked;
}

const jobs: Record<string, (client: BeachsideClient) => Promise<unknown>> = {
  async leave(client) {
    const box = await client.sandboxes.create(input.create);
    const said = (await box.exec(sh(input.script))).stdoutText();
    await box.preview(8000);
    return { reference: box.reference, said };
  },

  async race(client) {
    await awaitParent();
    return (await client.sandboxes.create({}, { idempotencyKey: "contested" })).id;
  },

  async tour(client) {
    const volume = await client.volumes.create();
    const box = await client.sandboxes.create({
      mounts: [volume.at("/mnt/data", { subpath: "a/b" })],
    });
    await box.exec(
      sh("mkdir shut; echo kept >shut/file; chmod 0 shut/file shut; cp /etc/hosts /mnt/data"),
    );
    // The first process is the same user here, and must survive this.
    await box.exec(sh("kill -s KILL 1; true"));
    const states = [(await box.suspend()).state, (await box.resume()).state];
    const { snapshot } = await box.snapshot();
    const copy = await snapshot.restore({});
    const said = (await copy.exec(sh(input.script))).stdoutText();
    for (const sandbox of [box, copy]) await sandbox.destroy();
    for (const stored of [snapshot, volume]) await stored.delete();
    return { states, said, uid: process.getuid?.() };
  },

  async knock(client) {
    const server = createServer((socket) => socket.on("error", () => {}).end());
    await once(server.listen(0, "0.0.0.0").unref(), "listening");
    const { port } = server.address() as AddressInfo;
    const asked = await serveNames(input.names);
    const box = await client.sandboxes.create(input.create);
    // The filter has to come back with the sandbox.
    await box.suspend();
    await box.resume();
    await box.exec(sh("ip route flush type prohibit; nft flush ruleset"), { check: false });
    const knock = `for host; do (: <>/dev/tcp/$host/${port}) 2>/dev/null && echo $host; done; true`;
    const { stdout } = await box.exec(["bash", "-c", knock, "knock", ...input.hosts]);
    await box.destroy();
    return {
      reached: Buffer.from(stdout).toString().split("\n").filter(Boolean),
      asked: [...asked],
    };
  },

  async renewWhenFull(client) {
    const box = await client.sandboxes.create();
    const filling = fs.writeFile(`${input.config?.root}/filling`, Buffer.alloc(8 * 2 ** 20));
    const full = await filling.catch(({ code }) => code);
    const { expiresAt } = await box.renew({ forSeconds: 7200 });
    await box.destroy();
    return { full, hours: Math.round((Date.parse(expiresAt!) - Date.now()) / 3_600_000) };
  },

  /** Says when the source is frozen and about to be copied, and then hangs there. */
  async capture(client) {
    const { mkdir } = fs;
    const hang = () => new Promise<never>(() => void awaitParent());
    fs.mkdir = (path, options) =>
      (String(path).endsWith(" draft/disk") ? hang() : mkdir(path, options)) as never;
    syncBuiltinESMExports();
    await (await client.sandboxes.get(input.reference)).snapshot();
  },

  async hold() {
    const machine = new Machine(input.machine);
    await machine.run(["sh", "-c", input.script]);
    await awaitParent();
  },
};

const client = await Beachside.connect(local(input.config)).catch(({ code, message }) => {
  console.log(JSON.stringify({ code, message }));
  process.exit();
});
console.log(JSON.stringify(await jobs[process.argv[2]!]!(client)));
await client.close();
