// Runs each guide's program as a reader would, and compares what it prints with the guide.
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { localSetup, tempRoot } from "../support/local.js";
import { CHECKOUT, run, tool } from "./install.js";

const GUIDES = join(CHECKOUT, "docs/guides");

it.for(readdirSync(GUIDES))("the program in %s prints what the guide says", async (name) => {
  const page = readFileSync(join(GUIDES, name), "utf8");
  const block = (language: string) => new RegExp(`\`{3}${language}\n([^]*?)\`{3}`).exec(page)![1]!;
  const project = tempRoot();
  writeFileSync(join(project, "main.mts"), block("ts"));
  // Has the program's sandboxes destroyed afterwards, even if it fails.
  localSetup({ root: join(project, "beachside") });

  const command = [tool("tsx"), "--tsconfig", join(CHECKOUT, "tsconfig.json"), "main.mts"];
  expect(await run(project, command, { XDG_STATE_HOME: project })).toBe(block("text"));
});
