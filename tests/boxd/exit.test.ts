import { spawn } from "node:child_process";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { expect, it, onTestFinished } from "vitest";
import { simulate, until } from "./support.js";

it.each([
  ["Node", process.execPath, ["--import", "tsx"]],
  ["Bun", "node_modules/.bin/bun", []],
])(
  "resends nothing, and exits after close() with calls unanswered, on %s",
  async (_, runtime, flags) => {
    const { sim, sent } = await simulate();
    sim.inject({ kind: "drop-after", action: "create" });
    sim.inject({ kind: "drop-after", action: "exec" });
    sim.inject({ kind: "hang", operation: "ListDisks" });
    sim.inject({ kind: "hang", operation: "ListSnapshots" });
    const child = spawn(runtime, [...flags, "tests/boxd/program.ts", sim.url, sim.apiKey], {
      stdio: ["pipe", "pipe", "inherit"],
    });
    onTestFinished(() => void child.kill());
    const ended = Promise.all([text(child.stdout), once(child, "exit")]);

    await until(() => expect([...sent("ListDisks"), ...sent("ListSnapshots")]).toHaveLength(2));
    child.stdin.end();
    expect(await ended).toEqual(["x\nCLIENT_CLOSED,CLIENT_CLOSED\n", [0, null]]);
    expect(sent("CreateVm")).toHaveLength(1);
  },
);
