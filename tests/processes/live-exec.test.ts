import { Beachside, NonzeroExitError } from "beachside";
import { afterAll, describe, expect, it } from "vitest";
import { localSetup } from "../support/local.js";
import { patiently, sh, until, workplace } from "./support.js";

const client = await Beachside.connect(localSetup());
const box = await client.sandboxes.create();
afterAll(() => client.close());

function listener() {
  const heard = { stdout: "", stderr: "" };
  const onOutput = ({ stream, text }: { stream: "stdout" | "stderr"; text: string }) =>
    void (heard[stream] += text);
  return { heard, onOutput };
}

describe("exec with onOutput", () => {
  it("gives text as it comes, and the exact bytes at the end", async () => {
    const { cwd, go } = await workplace(box);
    const { heard, onOutput } = listener();
    const command = sh(`cat; echo e >&2; ${until("go")}; printf '\\377'`);
    const running = box.exec({ command, cwd, stdin: "é" }, { onOutput });
    await expect.poll(() => heard, patiently).toEqual({ stdout: "é", stderr: "e\n" });
    await go();
    expect([...(await running).stdout]).toEqual([0xc3, 0xa9, 0xff]);
    expect(heard.stdout).toBe("é\uFFFD");
  });

  it.each([
    ["start", "1\n2\n"],
    ["end", "8\n9\n"],
  ] as const)("keeps the %s within the limit, and still tells all", async (keep, kept) => {
    const { heard, onOutput } = listener();
    const output = await box.exec({ command: ["seq", "9"], maxOutputBytes: 4, keep }, { onOutput });
    expect([output.stdoutText(), output.truncated, heard.stdout.length]).toEqual([kept, true, 18]);
  });

  it("rejects on a nonzero exit, unless told not to check", async () => {
    const { onOutput } = listener();
    await expect(box.exec(["false"], { onOutput })).rejects.toBeInstanceOf(NonzeroExitError);
    expect((await box.exec(["false"], { onOutput, check: false })).exitCode).toBe(1);
  });

  it("rejects at the deadline with the output so far", async () => {
    const { heard, onOutput } = listener();
    const input = { command: sh("echo early; sleep 600"), deadlineSeconds: 1 };
    const error = await box.exec(input, { onOutput }).catch((thrown) => thrown);
    expect(error).toMatchObject({ code: "TIMEOUT", effect: "partial" });
    expect([error.output.stdoutText(), error.output.exitCode]).toEqual([heard.stdout, null]);
  });

  it("keeps the result when the callback throws", async () => {
    const cause = new Error("mine");
    const error = await box
      .exec(["echo", "hi"], { onOutput: () => Promise.reject(cause) })
      .catch((thrown) => thrown);
    expect([error.cause, error.effect, error.output.stdoutText()]).toEqual([
      cause,
      "applied",
      "hi\n",
    ]);
  });

  it("can be recovered after an abort, which leaves the command running", async () => {
    const { cwd, go } = await workplace(box);
    const abort = new AbortController();
    const error = await box
      .exec(
        { command: sh(`echo a; ${until("go")}; echo b`), cwd },
        { signal: abort.signal, onOutput: () => abort.abort() },
      )
      .catch((thrown) => thrown);
    expect(error.code).toBe("WAIT_ABORTED");
    await go();
    const output = await (await client.recover(error.reference)).wait();
    expect(output).toMatchObject({ stdout: new TextEncoder().encode("a\nb\n"), exitCode: 0 });
  });

  it("kills the command on abort when asked to", async () => {
    const abort = new AbortController();
    const error = await box
      .exec(
        { command: sh("echo a; sleep 600") },
        { signal: abort.signal, onAbort: "terminate", onOutput: () => abort.abort() },
      )
      .catch((thrown) => thrown);
    await expect((await client.recover(error.reference)).wait()).rejects.toMatchObject({
      message: expect.stringContaining("cancelled"),
    });
  });

  it("tells a slow listener of all the output, also past the limit", async () => {
    const { cwd } = await workplace(box);
    const command = sh("seq 400000; : >done");
    let heard = "";
    const onOutput = async ({ text }: { text: string }) => {
      if (!heard) await expect.poll(() => box.fileExists(`${cwd}/done`), patiently).toBe(true);
      heard += text;
    };
    await box.exec({ command, cwd, maxOutputBytes: 10 }, { onOutput });
    expect(heard === Array.from({ length: 400_000 }, (_, n) => `${n + 1}\n`).join("")).toBe(true);
  });
});
