import { spawn } from "node:child_process";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import {
  type Simulator,
  startBoatSimulator,
  startBoxdSimulator,
  startDaytonaSimulator,
} from "beachside/simulators";
import { expect, onTestFinished, test } from "vitest";

const NOTHING = { sandboxes: [], snapshots: [], volumes: [], images: [] };

/** The child inherits no variable of ours, so a developer's real keys cannot reach it. */
async function runLive(pattern: string, variables: Record<string, string>) {
  const { PATH, HOME } = process.env;
  const child = spawn("npm", ["run", "test:live", "--", "-t", pattern], {
    env: { PATH, HOME, NO_COLOR: "1", npm_config_update_notifier: "false", ...variables },
  });
  const [stdout, stderr, [code]] = await Promise.all([
    text(child.stdout),
    text(child.stderr),
    once(child, "close"),
  ]);
  return { code, output: stdout + stderr };
}

function access(provider: string, sim: Pick<Simulator, "apiKey" | "url" | "close">) {
  onTestFinished(() => sim.close());
  return { [`${provider}_API_KEY`]: sim.apiKey, [`${provider}_ENDPOINT`]: sim.url };
}

test("the live run tests each account whose key is set, and leaves them empty", async () => {
  const sims = await Promise.all([
    startDaytonaSimulator(),
    startBoatSimulator(),
    startBoxdSimulator(),
  ]);
  const [daytona, boat, boxd] = sims;
  const { code, output } = await runLive("moves the deadline", {
    ...access("DAYTONA", daytona),
    ...access("BOAT", boat),
    ...access("BOXD", boxd),
    BOXD_ORG: (boxd.adapter().config as { org: string }).org,
  });
  expect(code, output).toBe(0);
  for (const sim of sims) {
    expect(sim.effects.map(({ action }) => action)).toContain("renew");
    expect(sim.resources()).toEqual(NOTHING);
  }
});

test("a live run that fails still removes what it made, and nothing else", async () => {
  const sim = await startDaytonaSimulator();
  const stranger = await sim.outside.create();
  // The first test fails at its restore. The second fails because a simulator copies no memory.
  sim.inject({ kind: "refuse", status: 403, message: "Not today", action: "create", skip: 1 });
  const { code, output } = await runLive("container.*volume in a restored|memory snapshot", {
    ...access("DAYTONA", sim),
    DAYTONA_VM_IMAGE: "daytona-vm-small",
  });
  expect(code).toBe(1);
  expect(output).toContain("Not today");
  expect(output).toContain("AssertionError: the captured process");
  expect(sim.effects.map(({ action }) => action)).toEqual(
    expect.arrayContaining(["create", "capture", "volume.create"]),
  );
  expect(sim.resources()).toMatchObject({ ...NOTHING, sandboxes: [{ id: stranger }] });
});

test("a live run with no key fails, and says what to set", async () => {
  const { code, output } = await runLive(".", { BOAT_API_KEY: "" });
  expect(code).toBe(1);
  expect(output).toContain("Error: No account to test. Set DAYTONA_API_KEY");
});
