import { execFile } from "node:child_process";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { daytonaRig } from "./daytona-rig.js";

const program = fileURLToPath(new URL("daytona-sdk-program.mjs", import.meta.url));

test.for(["newer", "older"] as const)(
  "the official SDK creates, executes, uploads, stops, starts, downloads and deletes on the %s server",
  async (server) => {
    const { simulator } = await daytonaRig({ server, transitionMs: 50 });
    // With no variables and no .env file, nothing can point the SDK away from loopback.
    const cwd = await mkdtemp(join(tmpdir(), "beachside-sdk-"));
    onTestFinished(() => rm(cwd, { recursive: true }));
    const args = [program, simulator.url, simulator.apiKey];
    const { stdout } = await promisify(execFile)(process.execPath, args, { cwd, env: {} });

    expect(JSON.parse(stdout)).toEqual({
      created: "started",
      exitCode: 3,
      result: "hello\n",
      stopped: "stopped",
      intact: true,
    });
    const actions = simulator.effects.map(({ action }) => action);
    expect(actions).toEqual(["create", "suspend", "resume", "destroy"]);
    expect(simulator.resources().sandboxes).toEqual([]);
  },
);
