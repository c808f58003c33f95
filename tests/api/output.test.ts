import { inspect } from "node:util";
import { Beachside, NonzeroExitError, outputText } from "beachside";
import { expect, test } from "vitest";
import { localSetup } from "../support/local.js";
import { failureOf } from "./support.js";

const bytes = (text: string) => new TextEncoder().encode(text);

test("text is whole by default, and a limit never cuts a character in half", () => {
  expect(outputText(bytes("\uFEFFaé日"))).toBe("\uFEFFaé日");
  expect([0, 1, 2, 3, 5, 6].map((limit) => outputText(bytes("aé日"), limit))).toEqual([
    "",
    "a",
    "a",
    "aé",
    "aé",
    "aé日",
  ]);
  expect(outputText(Uint8Array.of(0x61, 0xff), { full: true })).toBe("a\uFFFD");
  expect(() => outputText(bytes("a"), -1)).toThrow("Invalid text limit");
});

test("previews shorten the display of output that was captured whole", async () => {
  await using client = await Beachside.connect(localSetup());
  await using box = await client.sandboxes.create();
  const argv = ["sh", "-c", "head -c 20000 /dev/zero | tr '\\0' x; printf oops >&2"];
  const running = box.exec(argv);
  argv[0] = "changed after the call";
  const output = await running;

  expect(output).toMatchObject({ exitCode: 0, truncated: false });
  expect(output.stdoutText()).toHaveLength(20_000);
  expect([output.stdoutText(2), output.stderrText({ full: true })]).toEqual(["xx", "oops"]);
  expect(output.stdoutPreview()).toEqual({ text: "x".repeat(16_384), shortened: true });
  expect(output.stderrPreview()).toEqual({ text: "oops", shortened: false });
  expect(output.stderrPreview({ maxBytes: 2 })).toEqual({ text: "oo", shortened: true });

  const error = await failureOf(
    box.exec({ command: ["sh", "-c", "echo $T; exit 2"], env: { T: "hush" } }),
  );
  expect(error).toBeInstanceOf(NonzeroExitError);
  expect(error.output?.stdoutText()).toBe("hush\n");
  expect(inspect(error) + JSON.stringify(error)).not.toMatch(/hush|104,\s*117/);
});
