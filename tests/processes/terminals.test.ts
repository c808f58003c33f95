import { Beachside, type TerminalHandle } from "beachside";
import { afterAll, describe, expect, it } from "vitest";
import { localSetup } from "../support/local.js";
import { sh } from "./support.js";

const client = await Beachside.connect(localSetup());
const box = await client.sandboxes.create();
afterAll(() => client.close());

const size = { columns: 80, rows: 24 };

/** Reads until the screen shows the text, or to the end. */
async function screenOf(terminal: TerminalHandle, text?: string) {
  let screen = "";
  for await (const { stream, bytes } of terminal.output()) {
    expect(stream).toBe("stdout");
    screen += Buffer.from(bytes).toString();
    if (text && screen.includes(text)) break;
  }
  return screen;
}

describe("a terminal", () => {
  it("is the controlling terminal of its program, and combines both streams", async () => {
    const command = sh("test -t 0 && stty size </dev/tty; echo $TERM >&2; exit 2");
    const terminal = await box.terminals.start({ command, ...size });
    expect(await screenOf(terminal)).toBe("24 80\r\nxterm-256color\r\n");
    expect(await terminal.wait()).toEqual({ exitCode: 2, outputComplete: true });
    expect(terminal).not.toHaveProperty("closeStdin");
  });

  it("tells its program of a new size", async () => {
    const script = "trap 'stty size; exit' WINCH; echo $TERM; while :; do sleep 0.05; done";
    const terminal = await box.terminals.start({
      command: sh(script),
      env: { TERM: "vt100" },
      ...size,
    });
    await screenOf(terminal, "vt100\r\n");
    await terminal.resize({ columns: 132, rows: 50 });
    expect(await screenOf(terminal)).toBe("50 132\r\n");
  });

  it("lets Ctrl-C interrupt a shell's job and leave the shell", async () => {
    const terminal = await box.terminals.start({ command: ["bash", "--norc", "-i"], ...size });
    await terminal.write("sh -c 'echo up$((1+1)); exec sleep 600'\n");
    await screenOf(terminal, "up2");
    await terminal.write("\x03");
    await terminal.write("exit $?\n");
    expect((await terminal.wait()).exitCode).toBe(130);
  });

  it("erases a whole character on backspace, and ends input on Ctrl-D", async () => {
    const command = sh("stty -echo; echo ready; wc -c");
    const terminal = await box.terminals.start({ command, ...size });
    await screenOf(terminal, "ready\r\n");
    await terminal.write("é\x7f\n\x04");
    expect(await screenOf(terminal)).toBe("1\r\n");
  });

  it("loses none of what its program wrote just before exiting", async () => {
    const terminal = await box.terminals.start({ command: ["seq", "20000"], ...size });
    const lines = Array.from({ length: 20_000 }, (_, index) => `${index + 1}\r\n`);
    expect(await screenOf(terminal)).toBe(lines.join(""));
  });

  it("survives being let go, and can be reopened with or without its history", async () => {
    const command = sh('stty -echo; echo old; read -r line; echo "$line"');
    const first = await box.terminals.start({ command, ...size });
    await screenOf(first, "old\r\n");
    await first.detach();
    const plain = await box.terminals.reopen(first.reference());
    const replay = await box.terminals.reopen(first.reference(), { from: "start" });
    await plain.write("new\n");
    expect([await screenOf(plain), plain.outputGap]).toEqual(["new\r\n", true]);
    expect([await screenOf(replay), replay.outputGap]).toEqual(["old\r\nnew\r\n", false]);
  });

  it("refuses a size that no terminal has", async () => {
    const invalid = { code: "INVALID_ARGUMENT", effect: "none" };
    const command = ["cat"];
    await expect(box.terminals.start({ command, columns: 0, rows: 1 })).rejects.toMatchObject(
      invalid,
    );
    const terminal = await box.terminals.start({ command, ...size });
    await expect(terminal.resize({ columns: 65_536, rows: 1 })).rejects.toMatchObject(invalid);
    await terminal.terminate();
    expect(terminal.state).toBe("exited");
  });
});
