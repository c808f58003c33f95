// A client in a process of its own: client.mjs JOB INPUT prints what the job returns.
import { once } from "node:events";
import { Beachside, type BeachsideClient, type CreateInput } from "beachside";
import { local, type LocalOptions } from "beachside/local";
import { Machine, type MachineOptions } from "../../src/host/index.js";

const input: {
  config?: LocalOptions;
  create?: CreateInput;
  script: string;
  machine: MachineOptions;
} = JSON.parse(process.argv[3]!);
const sh = (script: string) => ({ command: { kind: "shell" as const, script } });

async function awaitParent() {
  console.log("waiting");
  await once(process.stdin.resume(), "end");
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
