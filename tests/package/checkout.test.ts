// What a fresh clone offers before anything is packed.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { tempRoot } from "../support/local.js";
import { CHECKOUT, run } from "./install.js";

it("has a lock file that names no registry", () => {
  expect(readFileSync(join(CHECKOUT, "package-lock.json"), "utf8")).not.toContain('"resolved"');
});

describe("the first example", () => {
  const start = (env = {}) =>
    run(CHECKOUT, [process.execPath, "--import", "tsx", "examples/first-run.ts"], {
      HOME: tempRoot(),
      XDG_STATE_HOME: "",
      ...env,
    });
  const STORY = /running\n {2}Run number 1\n[^]*paused[^]*Run number 2\n[^]*deleted\n$/;

  it("runs in bubblewrap", async () => {
    const output = await start();
    expect(output).toMatch(STORY);
    expect(output).not.toContain("bubblewrap");
  });

  it("says how to install bubblewrap when it is missing, and runs without it", async () => {
    const output = await start({ PATH: tempRoot() });
    expect(output).toMatch(/install bubblewrap/);
    expect(output).toMatch(STORY);
  });
});
