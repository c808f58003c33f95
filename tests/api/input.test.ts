import { Readable } from "node:stream";
import {
  type BeachsideClient,
  Image,
  type SandboxHandle,
  UnsupportedFeatureError,
} from "beachside";
import { refused } from "beachside/adapter";
import { expect, test } from "vitest";
import { failureOf, fake } from "./support.js";

type Call = (box: SandboxHandle, client: BeachsideClient) => Promise<unknown>;
const wrong = (value: unknown) => value as never;
const shell = (script: string) => ({ command: { kind: "shell", script } }) as const;

test.for<[string, Call]>([
  ["is empty; name the program", (box) => box.exec([])],
  ["holds a NUL", (box) => box.exec(["echo", "a\0b"])],
  ['a string, an array such as ["ls", "-l"]', (box) => box.exec(wrong(42))],
  ["Windows (CRLF) line endings", (box) => box.exec(shell("cd /tmp\r\nls\r\n"))],
  ["a byte order mark", (box) => box.exec(shell("\uFEFFls"))],
  ['"~" is not expanded', (box) => box.writeTextFile("~/app/a", "", { parents: true })],
  ["out of process.env", (box) => box.exec({ command: ["true"], env: wrong(process.env) })],
  [
    "environment.value: expected string",
    (_, { sandboxes }) => sandboxes.create({ environment: Image.prepared(wrong(undefined)) }),
  ],
  ['Unrecognized key: "timeout"', (box) => box.exec(["true"], wrong({ timeout: 5 }))],
  ["at most 16 MiB", (box) => box.exec({ command: ["true"], maxOutputBytes: 2 ** 24 + 1 })],
  ["is over 1 MiB", (box) => box.exec({ command: ["cat"], stdin: new Uint8Array(2 ** 20 + 1) })],
  ["a variable's name", (box) => box.exec({ command: ["true"], env: { "A=secret": "" } })],
  ["pollMs", (box) => box.suspend({ pollMs: 49 })],
  ["expected an AbortSignal", (box) => box.destroy(wrong({ signal: new AbortController() }))],
  ["forSeconds", (box) => box.renew({ forSeconds: 0 })],
  ["Invalid port", (box) => box.preview(65_536)],
  ["Invalid state", (box) => box.waitFor(wrong("stopped"))],
  ["reserved", (_, { sandboxes }) => sandboxes.create({ labels: { "beachside.x": "" } })],
  ["Image.prepared(name)", (_, { sandboxes }) => sandboxes.create({ environment: wrong("deb") })],
  ["needs no build", (_, { images }) => images.build({ source: Image.prepared("deb") })],
  ["not an id or JSON text", (box, { sandboxes }) => sandboxes.get(JSON.stringify(box.reference))],
  ["sandbox reference: id", (box, { sandboxes }) => sandboxes.get({ ...box.reference, id: "" })],
  ["snapshot reference: kind", (box, { snapshots }) => snapshots.get(wrong(box.reference))],
  ["it is for boat", (box, { sandboxes }) => sandboxes.get({ ...box.reference, provider: "boat" })],
  ["belongs to the scope", (box, { sandboxes }) => sandboxes.get({ ...box.reference, scope: {} })],
  [
    "newer Beachside",
    (box, { sandboxes }) => sandboxes.get(wrong({ ...box.reference, version: 2 })),
  ],
  ["operation reference", (_, client) => client.recover(undefined)],
])("bad input is refused before anything is sent: %s", async ([cause, call]) => {
  const { client, provider } = await fake();
  const box = await client.sandboxes.create();
  const error = await failureOf(call(box, client));
  expect(error).toMatchObject({ code: "INVALID_ARGUMENT", effect: "none" });
  expect(error.message).toContain(cause);
  expect(error.message).not.toContain("secret");
  expect(provider.received).toEqual(["sandbox.create"]);
});

test("what an adapter does not declare is UNSUPPORTED, in checks and capabilities too", async () => {
  const lacking = { snapshots: undefined, volumes: undefined, images: undefined, env: false };
  const { client, provider } = await fake({}, { ...lacking, suspension: [], processes: false });
  const box = await client.sandboxes.create();
  const calls = [
    box.suspend(),
    box.snapshot(),
    box.preview(80),
    box.processes.start({ command: ["true"] }),
    client.volumes.create(),
    client.images.list(),
    client.sandboxes.create({ env: { A: "b" } }),
    client.sandboxes.create({ requirements: { snapshot: {} } }),
  ];
  for (const error of await Promise.all(calls.map(failureOf)))
    expect(error).toBeInstanceOf(UnsupportedFeatureError);
  expect(provider.received).toEqual(["sandbox.create"]);

  expect(await box.checkSnapshot()).toMatchObject({ status: "unsupported" });
  expect(await client.sandboxes.checkCreate({ environment: Image.oci("debian:12") })).toEqual({
    status: "unsupported",
    reason: expect.stringContaining("OCI images"),
  });
  expect((await client.capabilities()).supports).toMatchObject({ suspend: false, renew: true });
});

test("a sandbox's capabilities say which calls its present state allows", async () => {
  const { client } = await fake();
  const box = await client.sandboxes.create();
  await box.suspend();
  const { state, eligibility } = await box.capabilities();
  expect(state).toBe("archived");
  expect(eligibility).toMatchObject({
    exec: { status: "unavailable", reason: expect.stringContaining("Call resume() first") },
    suspend: { status: "unavailable" },
    resume: { status: "supported" },
    snapshot: { status: "supported" },
  });
  const memory = await box.checkSnapshot({ preserve: "filesystem+memory" });
  expect(memory.status).toBe("unsupported");
});

test("variables are hidden in errors, without garbling the words around them", async () => {
  const { client, provider } = await fake();
  provider.onMutation = () => {
    throw refused("FORBIDDEN", "Pass { overwrite: true } for latest.txt: test, xs3cr3t-t0k3ny.");
  };
  const env = { CI: "true", NODE_ENV: "test", TOKEN: "s3cr3t-t0k3n\n" };
  expect((await failureOf(client.sandboxes.create({ env }))).message).toBe(
    "Pass { overwrite: true } for latest.txt: [redacted], x[redacted]y.",
  );
});

test("a stream that is never read is closed, and its own failure crashes nothing", async () => {
  const { client } = await fake();
  const box = await client.sandboxes.create();
  await box.suspend();
  const [sound, failing] = [Readable.from([]), Readable.from([])];
  const writes = [sound, failing].map((source) => failureOf(box.writeFileStream("a", source)));
  expect(() => failing.emit("error", new Error("ENOENT"))).not.toThrow();
  expect(await Promise.all(writes)).toMatchObject([{ effect: "none" }, { effect: "none" }]);
  expect(sound.destroyed).toBe(true);

  const misdirected = Readable.from([]);
  expect((await failureOf(box.writeFileStream("", misdirected))).code).toBe("INVALID_ARGUMENT");
  expect(() => misdirected.emit("error", new Error("ENOENT"))).not.toThrow();
});
