// Without Python, a large write's bytes wait in scratch files in the sandbox's /tmp.
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { Beachside } from "beachside";
import { type Call, createGuest, refused, unconfirmed } from "beachside/adapter";
import { expect, onTestFinished, test } from "vitest";
import { startSimulator } from "../support/providers.js";
import { call, type ShellTransport, shellTransport } from "../support/transport.js";
import { boxOnShell, eventually, MiB, pattern, refusal } from "./support.js";

const uploadsOf = ({ requests }: ShellTransport) =>
  requests.filter(({ kind }) => kind === "upload").map(({ text }) => text);

/** Gives the first script that follows an upload to `meddle`, in place of running it. */
function afterUpload(transport: ShellTransport, meddle: (script: string) => Promise<string>) {
  const run = transport.run.bind(transport);
  transport.run = (script) => {
    if (uploadsOf(transport).length === 0) return run(script);
    transport.run = run;
    return meddle(script);
  };
  onTestFinished(() => uploadsOf(transport).forEach((path) => rmSync(path, { force: true })));
}

test.for(["its upload", "the check for room"])(
  "a write that is aborted during %s leaves no scratch file",
  async (moment) => {
    const transport = shellTransport({ python: false });
    onTestFinished(transport.close);
    const abort = new AbortController();
    const parcels: string[] = [];
    onTestFinished(() => parcels.forEach((path) => rmSync(path, { force: true })));
    const { files } = createGuest({
      ...transport,
      async upload(path, bytes) {
        await transport.upload(path, bytes);
        parcels.push(path);
        if (moment === "its upload") abort.abort();
        throw unconfirmed("The upload was cut.");
      },
      run(script, _, { signal }: Call) {
        if (parcels.length > 0) abort.abort();
        return signal.aborted ? Promise.reject(signal.reason) : transport.run(script);
      },
    });
    await files.stat("new", true, call);
    const contents = Buffer.alloc(500_000);
    const write = {
      kind: "write",
      path: "new",
      overwrite: true,
      parents: false,
      isStream: false,
      contents,
    } as const;
    const writing = files.change({ id: "a".repeat(24) }, write, { ...call, signal: abort.signal });
    await expect(writing).rejects.toMatchObject({ effect: "unknown" });
    expect(parcels.map(existsSync)).toEqual([false]);
  },
);

test.for(["writeFile", "writeFileStream"] as const)(
  "%s removes the scratch file of a try whose script was lost",
  async (method) => {
    const { box, transport, at } = await boxOnShell({ python: false });
    await box.fileExists(".");
    afterUpload(transport, () => Promise.reject(unconfirmed("The request was lost.")));
    const bytes = pattern(MiB);
    await (method === "writeFile" ? box.writeFile("a", bytes) : box.writeFileStream("a", [bytes]));
    expect(bytes.equals(readFileSync(at("a")))).toBe(true);
    expect(uploadsOf(transport).map(existsSync)).toEqual([false, false]);
  },
);

test("a stream's heartbeat leaves the upload of its first piece alone", async () => {
  const transport = shellTransport({ python: false });
  onTestFinished(transport.close);
  const { files } = createGuest(transport);
  const upload = { id: "b".repeat(24), idleSeconds: 120 };
  const write = {
    kind: "write",
    path: "a",
    overwrite: true,
    parents: false,
    isStream: true,
  } as const;
  await files.openUpload(upload, write, call);
  afterUpload(transport, async (script) => {
    await files.writePiece(upload, write, 0, new Uint8Array(), call);
    return transport.execute(script);
  });
  await expect(files.writePiece(upload, write, 0, pattern(MiB), call)).resolves.toBeUndefined();
  expect(uploadsOf(transport)).toHaveLength(1);
});

test("a write whose script is refused leaves no scratch file", async () => {
  const { box, transport } = await boxOnShell({ python: false });
  await box.fileExists(".");
  afterUpload(transport, () => Promise.reject(refused("RATE_LIMIT", "Slow down.")));
  await refusal(box.writeFile("a", pattern(MiB)), "RATE_LIMIT");
  expect(uploadsOf(transport).map(existsSync)).toEqual([false]);
});

test.for([
  ["before it starts", "", "none", "old"],
  ["as it opens the file", "bs_try bs_store", "partial", ""],
] as const)(
  "a write in place fails if its scratch file goes %s",
  async ([, moment, effect, left]) => {
    const objectMounts: string[] = [];
    const { box, transport, at } = await boxOnShell({ python: false, objectMounts });
    objectMounts.push(at("volume"));
    mkdirSync(at("volume"));
    writeFileSync(at("volume/a"), "old");
    await box.fileExists(".");
    // As the clean-up after an abort does, when it overtakes the script.
    afterUpload(transport, (script) =>
      transport.execute(script.replace(moment, `rm ${uploadsOf(transport)[0]}; $&`)),
    );
    const writing = box.writeFile("volume/a", pattern(MiB), { overwrite: true });
    await expect(writing).rejects.toMatchObject({ effect });
    expect(readFileSync(at("volume/a"), "utf8")).toBe(left);
  },
);

test.for(["write", "command"])("a %s removes uploads that are an hour old", async (what) => {
  // Its guests have their own /tmp, which no other test's helper sweeps.
  await using simulator = await startSimulator("boat", { hidePrograms: ["python3"] });
  await using client = await Beachside.connect(simulator.adapter());
  await using box = await client.sandboxes.create();
  const stem = `/tmp/.beachside-${"a".repeat(23)}`;
  const ages = { [`${stem}0`]: 65, [`${stem}1.0.0`]: 65, [`${stem}2`]: 55, [stem]: 65 };
  const touches = Object.entries(ages).map(([path, age]) => `touch -d "-${age} min" ${path}`);
  await box.exec(`sleep 1; ${touches.join("; ")}; rm /tmp/.beachside-*/*/swept-*`);
  await (what === "write" ? box.writeFile("a", pattern(MiB)) : box.exec(["true"]));
  const left = () => Promise.all(Object.keys(ages).map((path) => box.fileExists(path)));
  await eventually(async () => expect(await left()).toEqual([false, false, true, true]));
});
