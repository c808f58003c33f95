import { buffer, text } from "node:stream/consumers";
import { generateText, stepCountIs, tool } from "ai";
import { MockLanguageModelV4 } from "ai/test";
import { Beachside } from "beachside";
import { sandboxSession } from "beachside/ai";
import { afterAll, describe, expect, it } from "vitest";
import * as z from "zod";
import { localSetup } from "../support/local.js";
import { MiB, SLEEPER, sleeperEnds, sleeperStarts } from "./support.js";

const client = await Beachside.connect(localSetup());
const box = await client.sandboxes.create({ env: { KEPT: "kept", REPLACED: "old" } });
const session = sandboxSession(box);
afterAll(() => client.close());

const bytes = (content: string) => new TextEncoder().encode(content);

function scripted(...calls: [string, object][]) {
  const usage = {
    inputTokens: { total: 0, noCache: 0, cacheRead: 0, cacheWrite: 0 },
    outputTokens: { total: 0, text: 0, reasoning: 0 },
  };
  return new MockLanguageModelV4({
    doGenerate: calls.map(([toolName, input]) => ({
      content: [
        { type: "tool-call", toolCallId: toolName, toolName, input: JSON.stringify(input) },
      ],
      finishReason: { unified: "tool-calls", raw: undefined },
      usage,
      warnings: [],
    })),
  });
}

it("lets a tool loop write a file, run it and read the result", async () => {
  const { steps } = await generateText({
    model: scripted(
      ["write", { path: "loop/sum.sh", content: "echo $((6 * 7)) > loop/answer; echo done" }],
      ["run", { command: "sh loop/sum.sh" }],
      ["read", { path: "loop/answer" }],
    ),
    tools: {
      write: tool({
        inputSchema: z.object({ path: z.string(), content: z.string() }),
        execute: (input, context) => context.experimental_sandbox!.writeTextFile(input),
      }),
      run: tool({
        inputSchema: z.object({ command: z.string() }),
        execute: (input, context) => context.experimental_sandbox!.run(input),
      }),
      read: tool({
        inputSchema: z.object({ path: z.string() }),
        execute: (input, context) => context.experimental_sandbox!.readTextFile(input),
      }),
    },
    experimental_sandbox: session,
    stopWhen: stepCountIs(3),
    prompt: "Work it out.",
  });
  expect(steps.map(({ toolResults }) => toolResults[0]?.output).slice(1)).toEqual([
    { exitCode: 0, stdout: "done\n", stderr: "" },
    "42\n",
  ]);
  expect(await box.readTextFile("loop/answer")).toBe("42\n");
});

it("takes a description, and refuses an option that it does not know", () => {
  expect(sandboxSession(box, { description: "Has Go." }).description).toBe("Has Go.");
  expect(() => sandboxSession(box, { timeout: 5 } as never)).toThrow(/timeout/);
});

describe("run", () => {
  it("gives a nonzero exit as a result, with the directory and variables asked for", async () => {
    const result = await session.run({
      command: 'echo "$PWD $KEPT $REPLACED"; echo oops >&2; exit 3',
      workingDirectory: "/tmp",
      env: { REPLACED: "new" },
    });
    expect(result).toEqual({ exitCode: 3, stdout: "/tmp kept new\n", stderr: "oops\n" });
  });

  it("hands a long script to bash unaltered", async () => {
    const content = `it's $HOME \`id\` \\n é ā 😀 ${"x".repeat(200_000)}\n`;
    const command = `[[ a == a ]] && cat <<'EOF'\n${content}EOF`;
    expect(await session.run({ command })).toEqual({ exitCode: 0, stdout: content, stderr: "" });
  });

  it("cuts each stream at maxOutputLength, between characters, and gives the full lengths", async () => {
    const command = "printf 'abc😀d'; head -c 2000000 /dev/zero | tr '\\0' e >&2; exit 2";
    expect(await session.run({ command, maxOutputLength: 4 })).toEqual({
      exitCode: 2,
      stdout: "abc",
      stderr: "eeee",
      stdoutLength: 6,
      stderrLength: 2_000_000,
    });
  });

  it("never passes off part of the output as all of it", async () => {
    await expect(session.run({ command: "head -c 17000000 /dev/zero" })).rejects.toMatchObject({
      code: "OUTPUT_CAPACITY",
    });
  });

  it.each([undefined, 10])(
    "is killed by an abort, and rejects with its reason (maxOutputLength %s)",
    async (maxOutputLength) => {
      const stop = new AbortController();
      const running = session.run({ command: SLEEPER, abortSignal: stop.signal, maxOutputLength });
      const pid = await sleeperStarts(box);
      stop.abort("enough");
      await expect(running).rejects.toBe("enough");
      await sleeperEnds(box, pid);
    },
  );

  it("is killed at the session's deadline", async () => {
    const hasty = sandboxSession(box, { deadlineSeconds: 1 });
    await expect(hasty.run({ command: "sleep 600" })).rejects.toMatchObject({ code: "TIMEOUT" });
  });
});

describe("spawn", () => {
  it("keeps the streams apart, and has no stdin unless asked", async () => {
    const job = await session.spawn({ command: "cat; printf '\\377\\0'; echo e >&2; exit 4" });
    expect("stdin" in job).toBe(false);
    expect(await job.wait()).toEqual({ exitCode: 4 });
    expect([...(await buffer(job.stdout))]).toEqual([255, 0]);
    expect(await text(job.stderr)).toBe("e\n");
  });

  it("answers input while it runs, and sees the end of it", async () => {
    const job = await session.spawn({ command: "cat; exit 5", stdin: true });
    const writer = job.stdin.getWriter();
    await writer.write(bytes("ping"));
    expect((await job.stdout.getReader().read()).value).toEqual(bytes("ping"));
    await writer.close();
    expect(await job.wait()).toEqual({ exitCode: 5 });
  });

  it("goes on past a full stream once that is cancelled", async () => {
    const job = await session.spawn({ command: "head -c 18000000 /dev/zero >&2; echo after" });
    await job.wait();
    await job.stderr.cancel();
    expect(await text(job.stdout)).toBe("after\n");
  });

  it("can be killed twice", async () => {
    const job = await session.spawn({ command: SLEEPER });
    const pid = await sleeperStarts(box);
    await job.kill();
    await job.kill();
    expect(await job.wait()).toEqual({ exitCode: 143 });
    await sleeperEnds(box, pid);
  });

  it("is killed by an abort, whose reason reaches wait and the streams", async () => {
    const stop = new AbortController();
    const job = await session.spawn({ command: SLEEPER, abortSignal: stop.signal });
    const pid = await sleeperStarts(box);
    stop.abort("enough");
    await expect(job.wait()).rejects.toBe("enough");
    await expect(text(job.stdout)).rejects.toBe("enough");
    await sleeperEnds(box, pid);
  });

  it("is refused when it was aborted beforehand", async () => {
    const abortSignal = AbortSignal.abort("early");
    await expect(session.spawn({ command: "true", abortSignal })).rejects.toBe("early");
  });
});

describe("files", () => {
  it("are written over, under new parents, in each form", async () => {
    const path = "a b/é/file";
    await session.writeFile({ path, content: new Blob(["one", "two"]).stream() });
    expect(await session.readTextFile({ path })).toBe("onetwo");
    await session.writeBinaryFile({ path, content: Uint8Array.of(255, 0) });
    expect([...(await buffer((await session.readFile({ path }))!))]).toEqual([255, 0]);
    await session.writeTextFile({ path, content: "é", encoding: "latin1" });
    expect(await session.readBinaryFile({ path })).toEqual(Uint8Array.of(0xe9));
    expect(await session.readTextFile({ path, encoding: "latin1" })).toBe("é");
    await session.writeTextFile({ path, content: "" });
    expect(await session.readTextFile({ path })).toBe("");
    expect(await text((await session.readFile({ path }))!)).toBe("");
  });

  it("may be larger than one write", async () => {
    const content = Buffer.alloc(16 * MiB + 1, "0123456");
    await session.writeBinaryFile({ path: "large", content });
    expect(content.equals((await session.readBinaryFile({ path: "large" }))!)).toBe(true);
  });

  it.each(["\n", "\r\n"])("give a range of lines that end in %j", async (end) => {
    const path = "lines";
    await session.writeTextFile({ path, content: `1${end}2${end}3${end}4` });
    expect(await session.readTextFile({ path, startLine: 2, endLine: 3 })).toBe(`2${end}3`);
    expect(await session.readTextFile({ path, startLine: 3, endLine: 99 })).toBe(`3${end}4`);
  });

  it("are null when missing", async () => {
    const { readFile, readBinaryFile, readTextFile, stat, listDirectory } = session;
    for (const read of [readFile, readBinaryFile, readTextFile, stat, listDirectory])
      expect(await read({ path: "no/such" })).toBeNull();
    expect(await stat({ path: "/bin/sh/below" })).toBeNull();
    expect(await session.deleteFile({ path: "no/such" })).toBe(false);
  });

  it("are not null when it is the sandbox that is missing", async () => {
    const gone = await client.sandboxes.create();
    await gone.destroy();
    await expect(sandboxSession(gone).readTextFile({ path: "x" })).rejects.toThrow(/deleted/);
  });

  it("follow a link in stat, but not in a listing or a delete", async () => {
    await session.run({ command: "mkdir -p d/sub; cd d; echo hi >f; ln -s f link; mkfifo pipe" });
    expect(await session.stat({ path: "d/link" })).toEqual({ type: "file", size: 3 });
    expect(await session.listDirectory({ path: "d" })).toEqual([
      { name: "f", type: "file" },
      { name: "link", type: "symlink" },
      { name: "pipe", type: "other" },
      { name: "sub", type: "directory" },
    ]);
    expect(await session.deleteFile({ path: "d/link" })).toBe(true);
    expect((await session.run({ command: "ls d" })).stdout).toBe("f\npipe\nsub\n");
  });

  it("reject a directory for a file, a file for a directory, and an unknown encoding", async () => {
    const path = "empty";
    await box.makeDirectory(path);
    const isDirectory = { reason: "EISDIR" };
    await expect(session.deleteFile({ path })).rejects.toMatchObject(isDirectory);
    await expect(session.readFile({ path })).rejects.toMatchObject(isDirectory);
    await expect(session.writeTextFile({ path, content: "" })).rejects.toMatchObject(isDirectory);
    await expect(session.listDirectory({ path: "/bin/sh" })).rejects.toMatchObject({
      reason: "ENOTDIR",
    });
    await expect(session.readTextFile({ path, encoding: "morse" })).rejects.toThrow(/latin1/);
  });
});

it("starts commands and relative paths at its cwd", async () => {
  await box.makeDirectory("project/inner", { recursive: true });
  const placed = sandboxSession(box, { cwd: "project" });
  await placed.writeTextFile({ path: "inner/a", content: "here" });
  const outputs = await Promise.all([
    placed.run({ command: "cat inner/a" }),
    placed.run({ command: "cat a", workingDirectory: "inner" }),
  ]);
  expect(outputs.map(({ stdout }) => stdout)).toEqual(["here", "here"]);
  expect(await placed.readTextFile({ path: "/home/user/project/inner/a" })).toBe("here");
});
