import { describe, expect, test } from "vitest";
import { simulate, until } from "../boat/support.js";

/** One sandbox that is up, driven by raw HTTP. */
async function withSandbox(switches: Parameters<typeof simulate>[0] = {}, body: object = {}) {
  const world = await simulate(switches);
  const { sim, raw } = world;
  const { id } = (await raw("POST /sandboxes", body)).sandbox;
  await sim.clock.advance(1);
  const at = `/sandboxes/${id}`;
  const run = (command: string, more = {}) => raw(`POST ${at}/commands`, { command, ...more });
  const read = async () => (await raw(`GET ${at}`)).sandbox;
  const change = async (verb: string, given = {}) => {
    const reply = await raw(`POST ${at}/${verb}`, given);
    await sim.clock.advance(1);
    return reply;
  };
  return { ...world, id, at, run, read, change };
}

describe("creating and listing", () => {
  test("an error repeats its fields at two levels", async () => {
    const { raw } = await simulate();
    const fields = { code: "unauthorized", status: 401, message: expect.any(String) };
    const reply = await raw("GET /me", undefined, { authorization: "Bearer boat_wrong" });
    expect(reply).toMatchObject({ ok: false, type: "sandbox.error", ...fields, error: fields });
  });

  test("a bare create gets the account's secrets, an hour, and every member's access", async () => {
    const { run, read } = await withSandbox({ organization: true });
    expect(await read()).toMatchObject({ state: "idle", ttlSeconds: 3600, visibility: "shared" });
    expect((await run("echo $ACCOUNT_SECRET")).stdout).toBe("from-the-default-environment\n");
  });

  test("a key replays for 24 hours, and refuses another body", async () => {
    const { sim, raw } = await simulate();
    const create = (ttlSeconds: number | null) =>
      raw("POST /sandboxes", { ttlSeconds }, { "idempotency-key": "k" });
    const { id } = (await create(null)).sandbox;
    await sim.clock.advance(86_000);
    expect(await create(null)).toMatchObject({ http: 202, status: "ready", sandbox: { id } });
    expect(await create(60)).toMatchObject({ http: 409, code: "idempotency_key_reused" });
    await sim.clock.advance(400);
    expect((await create(null)).sandbox.id).not.toBe(id);
  });

  test("a cancelled sandbox is shown once, with three fields", async () => {
    const { id, at, raw, read } = await withSandbox({ createsEnd: "cancelled" });
    expect(await read()).toEqual({ id, state: "cancelled", error: expect.any(String) });
    expect(await raw(`GET ${at}`)).toMatchObject({ http: 404, code: "not_found" });
  });

  test("lists lag, need every label to match, and refuse unknown parameters", async () => {
    const { sim, id, raw } = await withSandbox({ listLagMs: 600_000 }, { labels: { a: "1=1" } });
    const list = async (query: string) => (await raw(`GET /sandboxes?${query}`)).sandboxes;
    expect(await list("label=a%3D1%3D1")).toEqual([]);
    await sim.clock.advance(600);
    expect(await list("label=a%3D1%3D1")).toMatchObject([{ id }]);
    expect(await list("label=a%3D1%3D1&label=b%3D2")).toEqual([]);
    expect((await raw("GET /sandboxes?page=2")).code).toBe("invalid_query");
    expect((await raw("GET /saved-snapshots?limit=2")).code).toBe("invalid_query");
  });

  test("a restore inherits its source's env, size and noEnv, even past an empty env", async () => {
    const { sim, id, raw } = await withSandbox({}, { noEnv: true, env: { A: "a" }, type: "large" });
    await raw("POST /saved-snapshots", { sandboxId: id, name: "base" });
    await sim.clock.advance(1);
    const { sandbox } = await raw("POST /sandboxes", { from: "base", env: {} });
    const command = 'echo "$A[$ACCOUNT_SECRET]"';
    const { stdout } = await raw(`POST /sandboxes/${sandbox.id}/commands`, { command });
    expect([sandbox.type, stdout]).toEqual(["large", "a[]\n"]);
  });
});

describe("stopping and deleting", () => {
  test("a stop drops /tmp and the cache, and a resume reuses the last TTL", async () => {
    const { at, raw, run, read, change } = await withSandbox();
    await run("mkdir .cache; touch kept .cache/lost /tmp/lost");
    await raw(`PATCH ${at}`, { ttlSeconds: 777 });
    expect((await change("stop")).http).toBe(202);
    expect(await change("stop")).toMatchObject({ http: 400, code: "stop_failed" });
    expect((await run("true")).code).toBe("machine_not_running");
    await change("resume");
    expect((await run("ls -A ~; ls -A /tmp")).stdout).toBe("kept\n");
    expect((await read()).ttlSeconds).toBe(777);
  });

  test("a failing stop keeps its id, lets commands run, and is forced after 3 days", async () => {
    const { sim, run, read, change } = await withSandbox({ savesFail: true }, { ttlSeconds: null });
    const { id } = (await change("stop")).operation;
    expect(await read()).toMatchObject({ state: "idle", stop: { id, status: "failing" } });
    expect([(await change("stop")).operation.id, (await run("true")).exitCode]).toEqual([id, 0]);
    await sim.clock.advance(3 * 86_400 + 30);
    expect(await read()).toMatchObject({ state: "archived", stop: { id, forced: true } });
  });

  test("a stop loses the disk with snapshots off, and the sandbox with zero retention", async () => {
    const off = await withSandbox({}, { snapshots: false });
    await off.change("stop");
    expect((await off.change("resume")).code).toBe("snapshots_disabled");
    const { sim, change } = await withSandbox({ zeroDataRetention: true });
    await change("stop");
    expect(sim.resources().sandboxes).toEqual([]);
  });

  test("a delete needs its header, hides the sandbox at once, and ends 6 hours on", async () => {
    const { sim, id, at, raw } = await withSandbox();
    const remove = () => raw(`DELETE ${at}`, undefined, { "x-ascii-confirm-delete": id });
    expect((await raw(`DELETE ${at}`)).code).toBe("delete_confirmation_required");
    const { operation } = await remove();
    expect([operation.stage, (await raw(`GET ${at}`)).http]).toEqual(["removing", 404]);
    await sim.clock.advance(5 * 3600);
    expect((await remove()).operation).toMatchObject({ id: operation.id, status: "blocked" });
    await sim.clock.advance(3600);
    const later = await raw(`GET /deletion-operations/${operation.id}`);
    expect(later.operation.status).toBe("completed");
  });
});

describe("commands and files", () => {
  test("a command runs in a bash login shell, loses invalid bytes, and is recorded", async () => {
    const { at, raw, run } = await withSandbox();
    const command = "shopt -q login_shell && printf '\\377'; exit 3";
    expect(await run(command)).toMatchObject({
      http: 200,
      success: false,
      exitCode: 3,
      stdout: "\ufffd",
    });
    expect((await raw(`GET ${at}/command-history?q=shopt`)).commands).toMatchObject([{ command }]);
  });

  test("a command has limits on its time, its length and its output", async () => {
    const { run } = await withSandbox();
    expect(await run("sleep 99", { timeoutSeconds: 1 })).toMatchObject({
      timedOut: true,
      exitCode: 143,
    });
    expect((await run("true", { timeoutSeconds: 601 })).code).toBe("invalid_timeout");
    expect((await run("#".repeat(131_071))).exitCode).toBe(0);
    expect((await run("#".repeat(131_072))).message).toMatch(/^E2BIG/);
    const { stdout, stdoutTruncated } = await run("yes abcdefg | head -c 17000000; printf end");
    expect([stdout.length, stdout.slice(-3), stdoutTruncated]).toEqual([8 * 2 ** 20, "end", true]);
  });

  test("a command is held for 60 s while the sandbox starts", async () => {
    const { sim, raw } = await simulate({ codePrefix: "boat" });
    sim.outside.hold();
    const { id } = (await raw("POST /sandboxes")).sandbox;
    const held = raw(`POST /sandboxes/${id}/commands`, { command: "true" });
    await until(async () => {
      await sim.clock.advance(60);
      expect(sim.requests[1]?.status).toBe(409);
    });
    expect(await held).toMatchObject({
      code: "boat_starting",
      error: { details: { retryable: true } },
    });
  });

  test("a detached command is followed by byte offset, told to reconnect, and stopped", async () => {
    const { sim, at, send, raw, run } = await withSandbox();
    const { processId } = await run("printf 'héllo\\n'; exec sleep 99", { detached: true });
    const process = `${at}/commands/${processId}`;
    const frames = async (reply: Response) =>
      (await reply.text())
        .trim()
        .split("\n")
        .map((line) => JSON.parse(line));

    const first = frames(await send(`GET ${process}/stream`));
    await until(() => expect(sim.requests.at(-1)?.reply?.body).toContain("héllo"));
    await sim.clock.advance(601);
    expect((await first).filter(({ type }) => type !== "heartbeat")).toEqual([
      { type: "attached", processId, stdoutOffset: 0, stderrOffset: 0 },
      { type: "stdout", data: "héllo\n", nextOffset: 7 },
      { type: "reconnect", stdoutOffset: 7, stderrOffset: 0 },
    ]);
    expect((await raw(`DELETE ${process}`)).signaled).toBe(true);
    expect(await frames(await send(`GET ${process}/stream?stdoutOffset=3`))).toMatchObject([
      { type: "attached" },
      { data: "llo\n", nextOffset: 7 },
      { type: "exit", exitCode: 143 },
    ]);
  });

  test("file errors are 400s that only their message tells apart", async () => {
    const { at, raw, run } = await withSandbox();
    await run("head -c 5242881 /dev/zero >big");
    const read = (path: string) => raw(`GET ${at}/files?path=${path}`);
    const refused = (message: RegExp) => ({
      http: 400,
      code: "sandbox_direct_failed",
      message: expect.stringMatching(message),
    });
    expect(await read("missing")).toMatchObject(refused(/^ENOENT/));
    expect(await read("/tmp")).toMatchObject(refused(/^Path is not a file/));
    expect(await read("big")).toMatchObject(refused(/^File is too large/));
    expect((await read("/etc/passwd")).code).toBe("invalid_path");
    const content = "x".repeat(5_242_881);
    expect((await raw(`PUT ${at}/files`, { path: "a", content })).http).toBe(413);
  });

  test("a signed upload makes parents, and its link expires", async () => {
    const { sim, at, raw } = await withSandbox();
    const { url } = await raw(`POST ${at}/files/upload-url`, { path: "a/b" });
    const put = () => fetch(url, { method: "PUT", body: "hi" });
    expect(await (await put()).json()).toEqual({ success: true, path: "/home/user/a/b", size: 2 });
    expect((await raw(`GET ${at}/files?path=a/b`)).content).toBe("hi");
    await sim.clock.advance(900);
    expect((await put()).status).toBe(403);
  });
});
