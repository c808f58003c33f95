import { PassThrough } from "node:stream";
import { setImmediate as nextTurn } from "node:timers/promises";
import { BeachsideError } from "beachside";
import { expect, onTestFinished, test, vi } from "vitest";
import { attach } from "../../src/cli/attach.js";

test("a write that is refused just as the command exits does not crash the process", async () => {
  const stdin = new PassThrough();
  const spy = vi.spyOn(process, "stdin", "get").mockReturnValue(stdin as never);
  const crash = vi.fn();
  process.on("uncaughtExceptionMonitor", crash);
  onTestFinished(() => {
    spy.mockRestore();
    process.off("uncaughtExceptionMonitor", crash);
  });
  let exit = () => {};
  const exited = new Promise<void>((resolve) => (exit = resolve));
  const remote = {
    async write() {
      exit();
      await exited;
      throw new BeachsideError("CONFLICT", "It has exited.", { effect: "none" });
    },
    output: () => [],
    wait: () => exited.then(() => ({ exitCode: 7, outputComplete: true })),
  };

  const attached = attach(remote as never, new AbortController().signal);
  stdin.write("unread");
  expect(await attached).toBe(7);
  await nextTurn();
  expect(crash).not.toHaveBeenCalled();
});
