// The simulator on its own, by plain requests and by the official SDK.
import { execFile } from "node:child_process";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { until } from "../fleets/support.js";
import { connected, HOUR } from "./support.js";

async function started(...given: Parameters<typeof connected>) {
  const rig = await connected(...given);
  const create = async (body = {}, route = "/v2/sandboxes") => {
    const made = (await rig.rest(`POST ${route}`, { templateID: "base", ...body })).body;
    const headers = { "e2b-sandbox-id": made.sandboxID, "x-access-token": made.envdAccessToken };
    const at = `/sandboxes/${made.sandboxID}`;
    const read = async () => (await rig.rest(`GET ${at}`)).body;
    const stream = (
      method: string,
      message: object,
      more = {},
      signal: AbortSignal | null = null,
    ) => {
      const json = Buffer.from(JSON.stringify(message));
      const body = Buffer.concat([
        Buffer.from([0, 0, 0, json.length >> 8, json.length & 255]),
        json,
      ]);
      const all = { ...headers, "content-type": "application/connect+json", ...more };
      const url = `${rig.sim.url}/process.Process/${method}`;
      return fetch(url, { method: "POST", headers: all, body, signal });
    };
    const start = (script: string, more = {}, signal?: AbortSignal) =>
      stream("Start", { process: { cmd: "sh", args: ["-c", script] } }, more, signal);
    const run = async (script: string) => printedIn(await framesOf(await start(script)));
    return { made, headers, at, read, stream, start, run };
  };
  return { ...rig, create };
}

async function framesOf(reply: Response) {
  const frames = [];
  for (let rest = Buffer.from(await reply.arrayBuffer()); rest.length > 0;) {
    const end = 5 + rest.readUInt32BE(1);
    frames.push(JSON.parse(rest.toString("utf8", 5, end)));
    rest = rest.subarray(end);
  }
  return frames;
}

const printedIn = (frames: Awaited<ReturnType<typeof framesOf>>) =>
  frames.map(({ event }) => atob(event?.data?.stdout ?? "")).join("");
const secondsOf = (read: { startedAt: string; endAt: string }) =>
  Math.round((Date.parse(read.endAt) - Date.parse(read.startedAt)) / 1000);

test("the official SDK makes its ordinary calls", async () => {
  const { sim } = await connected();
  const program = fileURLToPath(new URL("sdk-program.mjs", import.meta.url));
  const args = [program, sim.url, sim.apiKey];
  const { stdout } = await promisify(execFile)(process.execPath, args, { env: {} });
  expect(JSON.parse(stdout)).toEqual({
    listed: [true],
    running: ["running", true],
    printed: "hello\n/mnt/data\n",
    failed: [3, "no\n"],
    processes: [true],
    echoed: "typed",
    killed: -1,
    made: [true, false],
    entries: ["c file", "d dir"],
    exists: [true, false],
    paused: "paused",
    intact: [true, true, true],
    volumes: ["data"],
  });
  expect(sim.resources()).toEqual({ sandboxes: [], snapshots: [], volumes: [], images: [] });
});

test("the two create routes differ in timeout and security, and their replies have no state", async () => {
  const { create } = await started();
  const [newer, older] = [await create(), await create({}, "/sandboxes")];
  expect(secondsOf(await newer.read())).toBe(300);
  expect(secondsOf(await older.read())).toBe(15);
  expect([newer, older].map(({ made }) => typeof made.envdAccessToken)).toEqual([
    "string",
    "undefined",
  ]);
  expect(Object.keys(newer.made).filter((key) => /state|At$|metadata/.test(key))).toEqual([]);
  expect(await newer.read()).not.toHaveProperty("trafficAccessToken");
});

test("a sandbox is hidden until it has started, and a key replays even an error", async () => {
  const { sim, rest, create, held } = await started({ idempotencyKeys: true });
  const release = sim.outside.hold();
  const making = create();
  await until(async () => (await held()).length > 0);
  expect((await rest(`GET /sandboxes/${(await held())[0]}`)).status).toBe(404);
  expect((await rest("GET /v2/sandboxes")).body).toEqual([]);
  release();
  await making;

  const keyed = (timeout: number) =>
    rest("POST /v2/sandboxes", { templateID: "base", timeout }, { "idempotency-key": "k" });
  sim.configure({ maxRunning: 1 });
  const quota = await keyed(60);
  expect([quota.status, quota.headers.get("retry-after")]).toEqual([429, null]);
  sim.configure({ maxRunning: 5 });
  expect((await keyed(60)).status).toBe(429);
  expect((await keyed(61)).body.error_code).toBe("idempotency_request_mismatch");
});

test("a long timeout is refused at a connect and clamped at a renewal, and a paused one is 404", async () => {
  const { rest, create } = await started({ maxHours: 1 });
  const { at, read } = await create();
  const post = async (call: string, json = {}) => (await rest(`POST ${at}/${call}`, json)).status;
  expect(await post("connect", { timeout: HOUR + 1 })).toBe(400);
  expect(await post("timeout", { timeout: 2 * HOUR })).toBe(204);
  expect(await post("connect", { timeout: 5 })).toBe(200);
  expect(secondsOf(await read())).toBe(HOUR);
  expect([await post("pause"), await post("pause")]).toEqual([204, 409]);
  expect(await post("timeout", { timeout: 60 })).toBe(404);
  expect(await read()).not.toHaveProperty("volumeMounts");
  expect(await post("connect", { timeout: 500 })).toBe(201);
  expect(secondsOf(await read())).toBe(500);
});

test("an expired sandbox that was once saved comes back paused, with its older files", async () => {
  const { sim, rest, create } = await started();
  const [saved, plain] = [await create({ envVars: { A: "kept" } }), await create()];
  await saved.run("echo old >file");
  const { snapshotID } = (await rest(`POST ${saved.at}/snapshots`, {})).body;
  await saved.run("echo new >file");
  await sim.clock.advance(301);
  expect([(await saved.read()).state, (await plain.read()).code]).toEqual(["paused", 404]);
  expect((await saved.start("true")).status).toBe(502);
  await rest(`POST /v2${saved.at}/connect`, {});
  expect(await saved.run("cat file")).toBe("old\n");

  const copy = await create({ templateID: snapshotID });
  expect(await copy.run("echo $A")).toBe("kept\n");
  expect((await rest(`DELETE /templates/${encodeURIComponent(snapshotID)}`)).status).toBe(400);
  await rest(`POST ${copy.at}/pause`, { memory: false });
  await rest(`POST /v2${copy.at}/connect`, {});
  expect(await copy.run("echo $A")).toBe("\n");
});

test("envd checks its token, and ends its streams as the real one does", async () => {
  const { rest, create } = await started();
  const { at, start, stream, run } = await create();
  expect((await start("true", { "x-access-token": "wrong" })).status).toBe(401);
  const held = await framesOf(await start("(sleep 0.2; echo late) &"));
  expect([printedIn(held), ...held.slice(-2)]).toEqual([
    "late\n",
    { event: { end: { exited: true, status: "exit status 0" } } },
    {},
  ]);
  // Its stdin is open, so only the limit ends it.
  const limited = await framesOf(await start("exec cat", { "connect-timeout-ms": "200" }));
  expect(limited.at(-2).event.end).toMatchObject({ exitCode: -1, status: "signal: killed" });
  const unknown = await stream("Connect", { process: { pid: 999_999 } });
  expect([unknown.status, await framesOf(unknown)]).toMatchObject([
    200,
    [{ error: { code: "not_found" } }],
  ]);

  const dropped = new AbortController();
  await start(
    "until [ -e go ]; do sleep 0.05; done; echo unread; echo alive >mark",
    {},
    dropped.signal,
  );
  dropped.abort();
  expect(await run("touch go; until [ -s mark ]; do sleep 0.05; done; cat mark")).toBe("alive\n");
  const cut = framesOf(await start("exec cat")).catch(() => "cut");
  await rest(`POST ${at}/pause`, {});
  expect(await cut).toBe("cut");
});
