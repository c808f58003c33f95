import { fakeModel } from "@langchain/core/testing";
import { Beachside } from "beachside";
import { sandboxBackend } from "beachside/deepagents";
import { BaseSandbox, createDeepAgent } from "deepagents";
import { afterAll, expect, it, vi } from "vitest";
import { localSetup } from "../support/local.js";

// A developer's own settings must not send these runs to a tracing service.
for (const name of Object.keys(process.env))
  if (/^LANG(CHAIN|SMITH)_/.test(name)) vi.stubEnv(name, undefined);

const client = await Beachside.connect(localSetup());
const box = await client.sandboxes.create();
const backend = await sandboxBackend(box);
afterAll(() => client.close());

const HOME = "/home/user";
const pathsOf = (entries: { path: string }[] = []) => entries.map(({ path }) => path).sort();

/** Runs an agent whose model makes these calls in turn, and gives what each tool answered. */
async function answers(...calls: [string, Record<string, unknown>][]) {
  const model = fakeModel();
  for (const [index, [name, args]] of calls.entries())
    model.respondWithTools([{ name, args, id: `call${index}` }]);
  model.respondWithTools([]);
  const { messages } = await createDeepAgent({ model, backend }).invoke({ messages: "Go." });
  return messages.filter(({ type }) => type === "tool").map(({ text }) => text);
}

it("is a BaseSandbox with its sandbox's id", () => {
  expect(backend).toBeInstanceOf(BaseSandbox);
  expect(backend.id).toBe(box.id);
});

it("lets an agent write a file, edit it, run it, and read and find the result", async () => {
  const file_path = `${HOME}/it's here/sum.sh`;
  const [, , ran, read, listed, globbed, grepped] = await answers(
    ["write_file", { file_path, content: "echo answer=$((6 * 6)) | tee out.txt\n" }],
    ["edit_file", { file_path, old_string: "6 * 6", new_string: "6 * 7" }],
    ["execute", { command: `sh "${file_path}"` }],
    ["read_file", { file_path: `${HOME}/out.txt` }],
    ["ls", { path: HOME }],
    ["glob", { pattern: "**/*.sh" }],
    ["grep", { pattern: "answer=42" }],
  );
  expect(ran).toMatch(/^answer=42\n.*exit code 0/s);
  expect(read).toContain("answer=42");
  expect(listed!.split("\n").sort()).toEqual([
    `${HOME}/it's here/ (directory)`,
    `${HOME}/out.txt (10 bytes)`,
  ]);
  expect(globbed).toBe("it's here/sum.sh");
  expect(grepped!.match(/^\/.*/gm)).toEqual([`${HOME}/out.txt:`]);
  expect(await box.readTextFile("out.txt")).toBe("answer=42\n");
});

it("lets an agent read back a result that was too large for its context", async () => {
  const [ran, read, found] = await answers(
    ["execute", { command: "seq 30000" }],
    ["read_file", { file_path: "/large_tool_results/call0.txt", offset: 20_000, limit: 1 }],
    ["grep", { pattern: "25000", path: "/large_tool_results/" }],
  );
  expect(ran).toContain("/large_tool_results/call0.txt");
  expect(read).toMatch(/\t20001$/m);
  expect(found).toContain("25000: 25000");
});

it("gives both streams in the order written, and a nonzero exit as a result", async () => {
  expect(await backend.execute("echo 1; echo 2 >&2; echo 3; exit 9")).toEqual({
    output: "1\n2\n3\n",
    exitCode: 9,
    truncated: false,
  });
  expect((await backend.execute("if then")).output).toContain("syntax error");
});

it("tells the model that a command was killed at its deadline", async () => {
  const hasty = await sandboxBackend(box, { deadlineSeconds: 1 });
  expect(await hasty.execute("sleep 600")).toMatchObject({
    output: expect.stringContaining("Killed after 1 s"),
    exitCode: 124,
  });
});

it("reports each file of a transfer on its own", async () => {
  const content = Uint8Array.of(255, 0, 13, 10);
  const uploaded = await backend.uploadFiles(
    ["/usr/x", "up/new/bytes", "/tmp", ""].map((path) => [path, content]),
  );
  expect(uploaded).toEqual([
    { path: "/usr/x", error: "permission_denied" },
    { path: "up/new/bytes", error: null },
    { path: "/tmp", error: "is_directory" },
    { path: "", error: "invalid_path" },
  ]);
  expect(await backend.downloadFiles(["absent", "up/new/bytes"])).toEqual([
    { path: "absent", content: null, error: "file_not_found" },
    { path: "up/new/bytes", content, error: null },
  ]);
});

it("searches, caps and deletes under a relative path that looks like an option", async () => {
  await backend.write("-src/a.py", "needle\nneedle\n");
  await backend.write("-src/b.md", "needle\n");
  expect(pathsOf((await backend.grep("needle", "-src", "*.md")).matches)).toEqual([
    `${HOME}/-src/b.md`,
  ]);
  expect(await backend.grep("needle", "-src", null, 2)).toMatchObject({
    matches: { length: 2 },
    truncated: true,
  });
  await backend.delete("-src/a.py");
  expect(pathsOf((await backend.glob("*", "-src")).files)).toEqual(["b.md"]);
});

it("finds each match in the home once, and none in the commands' records", async () => {
  await backend.execute(
    "for d in .a b c d e f; do mkdir $d; yes 'f() {}' | head -500 >$d/x:y; done",
  );
  await backend.execute("d=.local/state/beachside; mkdir -p $d; echo '{}' >$d/record");
  const { matches, truncated } = await backend.grep("{}");
  expect(matches).toHaveLength(3000);
  expect(matches).toContainEqual({ path: `${HOME}/b/x:y`, line: 500, text: "f() {}" });
  expect(truncated).toBe(false);
});

it("throws when the sandbox is gone, rather than calling a file missing", async () => {
  const gone = await client.sandboxes.create();
  const orphan = await sandboxBackend(gone);
  expect(orphan.isRunning).toBe(true);
  await gone.destroy();
  expect(orphan.isRunning).toBe(false);
  await expect(orphan.downloadFiles(["x"])).rejects.toThrow(/deleted/);
});

it("starts commands, relative paths and searches at its cwd", async () => {
  await box.makeDirectory("project");
  const placed = await sandboxBackend(box, { cwd: "project" });
  await placed.write("a.txt", "answer=42\n");
  expect((await placed.execute("cat a.txt")).output).toBe("answer=42\n");
  expect(pathsOf((await placed.grep("answer=42")).matches)).toEqual([`${HOME}/project/a.txt`]);
  await expect(sandboxBackend(box, { cwd: "absent" })).rejects.toThrow("absent");
});
