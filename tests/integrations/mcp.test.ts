import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { Beachside, type BeachsideClient } from "beachside";
import { startBoxdSimulator } from "beachside/simulators";
import { afterAll, describe, expect, it, vi } from "vitest";
import { OwnSandboxes } from "../../src/integrations/mcp/own-sandboxes.js";
import { BIN, user } from "../cli/support.js";
import { SLEEPER, sleeperEnds, sleeperStarts, until } from "./support.js";

/** `beachside mcp` under the official client, and a second client that sees the same sandboxes. */
async function serve({ env, setup } = user(), ...flags: string[]) {
  const transport = new StdioClientTransport({
    command: process.execPath,
    args: [BIN, "mcp", ...flags],
    env: env as Record<string, string>,
  });
  const mcp = new Client({ name: "test", version: "1" });
  const exited = new Promise<void>((resolve) => (mcp.onclose = resolve));
  await mcp.connect(transport, { timeout: 100_000 });
  const onlooker = await Beachside.connect(setup);

  async function call(name: string, input: Record<string, unknown> = {}, signal?: AbortSignal) {
    const { content, isError } = await mcp.callTool(
      { name, arguments: input },
      { signal, timeout: 100_000 },
    );
    const texts = content.map((block) => (block.type === "text" ? block.text : block.type));
    return isError ? ["error", ...texts] : texts;
  }
  const create = async () => (await call("create_sandbox"))[0]!;
  const close = () => mcp.close().then(() => onlooker.close());
  return { mcp, pid: transport.pid!, exited, onlooker, call, create, [Symbol.asyncDispose]: close };
}

const everyOne = async (client: BeachsideClient) => (await client.sandboxes.list()).items;
const idsOf = async (client: BeachsideClient) => (await everyOne(client)).map(({ id }) => id);

describe("the tools", async () => {
  const server = await serve();
  const { mcp, onlooker, call } = server;
  const sandbox = await server.create();
  const box = await onlooker.sandboxes.get((await everyOne(onlooker))[0]!.reference);
  afterAll(() => server[Symbol.asyncDispose]());

  it("are listed, with those that change nothing marked", async () => {
    const { tools } = await mcp.listTools();
    expect(tools).toHaveLength(14);
    expect(tools.filter((tool) => tool.annotations?.readOnlyHint).map(({ name }) => name)).toEqual([
      "process_logs",
      "list_processes",
      "read_file",
      "list_files",
      "list_sandboxes",
    ]);
  });

  it("write a file, run it and read the result", async () => {
    const content = "echo $(($(cat) * FACTOR)) >answer; echo out; echo err >&2; exit 3";
    await call("write_file", { sandbox, path: "app/sum.sh", content });
    const command = { command: "sh sum.sh", cwd: "app", stdin: "6", env: { FACTOR: "7" } };
    expect(await call("run_command", { sandbox, ...command })).toEqual([
      "Exit code 3",
      "stdout:\nout\n",
      "stderr:\nerr\n",
    ]);
    expect(await call("read_file", { sandbox, path: "app/answer" })).toEqual(["42\n"]);
    expect(await call("list_files", { sandbox, path: "app" })).toEqual(["answer\nsum.sh"]);
    expect(await call("list_files", { sandbox })).toEqual(["app/"]);
    expect(await box.readTextFile("app/answer")).toBe("42\n");
  });

  it("cut long output and long listings, and say so", async () => {
    const command = "mkdir many; (cd many; seq -f %0200g 200 | xargs touch); seq 100000";
    const [, stdout, note] = await call("run_command", { sandbox, command });
    expect(stdout).toMatch(/\n100000\n$/);
    expect(stdout).toHaveLength("stdout:\n".length + 32_768);
    expect(note).toMatch(/^\[Cut/);
    const [names, rest] = await call("list_files", { sandbox, path: "many" });
    expect(names!.split("\n")).toHaveLength(163);
    expect(rest).toMatch(/^\[Cut: only the first 163/);
  });

  it("page through a long file without splitting a character", async () => {
    const content = `${"a".repeat(32_767)}é\r\nend`;
    await call("write_file", { sandbox, path: "long", content });
    const [first, note] = await call("read_file", { sandbox, path: "long" });
    expect(note).toContain("offset 32767");
    const rest = await call("read_file", { sandbox, path: "long", offset: 32_767 });
    expect([first, ...rest].join("")).toBe(content);
  });

  it("move other bytes as base64", async () => {
    const file = { sandbox, path: "bytes", encoding: "base64" };
    await call("write_file", { ...file, content: "/wD+\n" });
    expect(await box.readFile("bytes")).toEqual(Uint8Array.of(255, 0, 254));
    expect(await call("read_file", file)).toEqual(["/wD+"]);
    expect((await call("read_file", { ...file, encoding: "utf8" })).join()).toMatch(
      /^error.*base64/,
    );
    expect((await call("write_file", { ...file, content: "no!" })).join()).toMatch(
      /^error.*base64/,
    );
  });

  it("edit a file, and refuse an edit that is not clear", async () => {
    await call("write_file", { sandbox, path: "app/twice", content: "a\r\na b\r\n" });
    const edit = (find: string) =>
      call("edit_file", { sandbox, path: "app/twice", find, replace: "c" });
    expect((await edit("a"))[1]).toMatch(/^CONFLICT/);
    await edit("b");
    expect(await box.readTextFile("app/twice")).toBe("a\r\na c\r\n");
  });

  it("keep a shell's state, and say when it has gone", async () => {
    const run = (command: string) => call("run_in_shell", { sandbox, command });
    await run("cd /tmp; kept=yes");
    expect(await run("echo $PWD $kept; false")).toEqual(["Exit code 1", "stdout:\n/tmp yes\n"]);
    await run("exit");
    expect(await run('test -z "$kept"')).toEqual([
      "Exit code 0",
      expect.stringContaining("new one"),
    ]);
  });

  it("start, read, list and stop a background process", async () => {
    const job = { sandbox, name: "job" };
    const command = "echo up; exec sleep 600";
    expect(await call("start_process", { ...job, command })).toEqual(["job is running"]);
    await until(async () =>
      expect(await call("process_logs", job)).toEqual(["It is running", "up\n"]),
    );
    expect(await call("list_processes", { sandbox })).toEqual([`job running: ${command}`]);
    await call("stop_process", job);
    expect(await call("process_logs", job)).toEqual(["Exit code 143", "up\n"]);
  });

  it("give one URL for a server", async () => {
    const command = "echo hi >page; python3 -m http.server 8000 >/dev/null 2>&1 &";
    await call("run_command", { sandbox, command });
    const [text] = await call("preview_port", { sandbox, port: 8000 });
    expect(await (await fetch(`${text!.split("\n")[0]}/page`)).text()).toBe("hi\n");
    expect(await call("preview_port", { sandbox, port: 8000 })).toEqual([text]);
  });

  it("give failures as results", async () => {
    const failed = async (name: string, input: object) =>
      (await call(name, { sandbox, ...input })).join(" ");
    expect(await failed("read_file", { path: "absent" })).toMatch(/^error NOT_FOUND.*absent/);
    expect(await failed("run_command", { cmd: "ls" })).toMatch(/^error.*command/s);
    expect(await failed("run_command", { command: "sleep 600", deadlineSeconds: 1 })).toMatch(
      /^error TIMEOUT.*deadlineSeconds, or use start_process/,
    );
  });

  it("kill a command whose call is cancelled", async () => {
    const stop = new AbortController();
    const running = call("run_command", { sandbox, command: SLEEPER }, stop.signal);
    const pid = await sleeperStarts(box);
    stop.abort();
    await expect(running).rejects.toThrow();
    await sleeperEnds(box, pid);
  });

  it("reach only the sandboxes that they made", async () => {
    const { id } = await onlooker.sandboxes.create();
    expect(await call("list_sandboxes")).toEqual([`${sandbox} running`]);
    expect((await call("destroy_sandbox", { sandbox: id }))[1]).toMatch(/^NOT_FOUND/);
    await call("destroy_sandbox", { sandbox });
    expect(await idsOf(onlooker)).toEqual([id]);
  });
});

describe("the server", () => {
  it("destroys its own sandboxes when stdin closes, even one that is being created", async () => {
    const { setup, start } = user();
    await using onlooker = await Beachside.connect(setup);
    const { id } = await onlooker.sandboxes.create();
    // By hand, because the official client follows the end of stdin with signals.
    const { child, ended, stdout } = start("mcp");
    const send = (id: number, method: string, params: object) =>
      child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", id, method, params })}\n`);
    const clientInfo = { name: "test", version: "1" };
    send(1, "initialize", { protocolVersion: "2025-06-18", capabilities: {}, clientInfo });
    send(2, "tools/call", { name: "create_sandbox" });
    await until(async () => expect(stdout()).toContain('"id":2'));
    expect(await idsOf(onlooker)).toHaveLength(2);
    send(3, "tools/call", { name: "create_sandbox" });
    child.stdin.end();
    expect(await ended).toMatchObject({ code: 0, stderr: "" });
    expect(await idsOf(onlooker)).toEqual([id]);
  });

  it("with --key keeps its sandbox across a restart, and wakes it", async () => {
    const me = user();
    const first = await serve(me, "--key", "notes");
    const sandbox = await first.create();
    await first.call("write_file", { sandbox, path: "note", content: "kept" });
    await (await first.onlooker.sandboxes.get(sandbox)).suspend();
    await first[Symbol.asyncDispose]();
    await first.exited;
    await using second = await serve(me, "--key", "notes");
    expect(await second.call("read_file", { sandbox, path: "note" })).toEqual(["kept"]);
    expect(await second.create()).toBe(sandbox);
  });

  it("destroys them on SIGTERM, in the middle of a command", async () => {
    await using server = await serve();
    const sandbox = await server.create();
    const box = await server.onlooker.sandboxes.get(
      (await everyOne(server.onlooker))[0]!.reference,
    );
    const running = server.call("run_command", { sandbox, command: SLEEPER }).catch(() => "ended");
    await sleeperStarts(box);
    process.kill(server.pid, "SIGTERM");
    await server.exited;
    expect(await running).toBe("ended");
    expect(await idsOf(server.onlooker)).toEqual([]);
  });
});

describe("a server's sandboxes", () => {
  async function simulated(options = {}) {
    const sim = await startBoxdSimulator(options);
    const client = await Beachside.connect(sim.adapter());
    const own = new OwnSandboxes(client, { lifecycle: { lifetimeSeconds: 600 } });
    const close = () => client.close().then(() => sim.close());
    return { sim, client, own, [Symbol.asyncDispose]: close };
  }

  it("are kept alive, and expire when nobody is left to do that", async () => {
    await using rig = await simulated();
    const create = vi.spyOn(rig.client.sandboxes, "create");
    await rig.own.create();
    expect(create).toHaveBeenCalledWith({ lifecycle: { lifetimeSeconds: 600, keepAlive: true } });
    await rig.client.close();
    await rig.sim.clock.advance(700);
    expect(rig.sim.resources().sandboxes).toEqual([]);
  });

  it("number at most 16, and a destroy that fails is named and spares no other", async () => {
    await using rig = await simulated();
    const creates = Promise.allSettled(Array.from({ length: 17 }, () => rig.own.create()));
    rig.sim.inject({ kind: "refuse", status: 403, action: "destroy" });
    const failure = await rig.own.destroyAll().then(String, String);
    expect((await creates).filter(({ status }) => status === "rejected")).toMatchObject([
      { reason: { code: "CAPACITY" } },
    ]);
    const left = rig.sim.resources().sandboxes;
    expect(left).toHaveLength(1);
    expect(failure).toContain(`${left[0]!.id} was not destroyed`);
  });

  it("include none that was only half made", async () => {
    await using rig = await simulated();
    rig.sim.inject({ kind: "refuse", status: 403, operation: "UpdateVmLabels", times: Infinity });
    await expect(rig.own.create()).rejects.toMatchObject({ effect: "partial" });
    expect(rig.sim.resources().sandboxes).toEqual([]);
  });
});
