import { chmodSync, mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

export async function setup() {
  await import("../../scripts/embed.js");
  const builds = realpathSync(mkdtempSync(join(tmpdir(), "beachside-builds-")));
  // One test runs a build as an ordinary user.
  chmodSync(builds, 0o755);
  process.env.TEST_BUILDS = builds;
  return () => rmSync(builds, { recursive: true });
}
