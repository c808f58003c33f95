import { mkdtempSync, readdirSync, realpathSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Beachside } from "beachside";
import { local, type LocalOptions } from "beachside/local";
import { removeTree } from "../../src/host/index.js";

const roots = new Set<string>();
/** Only these are deleted: a root that a test names may hold other things. */
const made: string[] = [];

/** A new empty directory. After the test file it is removed, with every sandbox under it. */
export function tempRoot() {
  const root = realpathSync(mkdtempSync(join(tmpdir(), "beachside-test-")));
  roots.add(root);
  made.push(root);
  return root;
}

/** A new empty directory that lasts the whole run, for what several test files share. */
export const buildRoot = () => mkdtempSync(join(process.env.TEST_BUILDS!, "build-"));

/**
 * The local adapter on a root of its own, removed after the test file. Call it anywhere. Connect
 * twice with one result, or pass `root: tempRoot()`, for clients that share their sandboxes.
 */
export function localSetup(config: LocalOptions = {}) {
  const root = config.root ?? tempRoot();
  roots.add(root);
  return local({ ...config, root });
}

async function destroyAll(root: string, isolation: "bubblewrap" | "none") {
  await using client = await Beachside.connect(local({ root, isolation }));
  for await (const { reference } of client.sandboxes.iterate()) {
    const box = await client.sandboxes.get(reference).catch(() => undefined);
    await box?.destroy();
  }
}

/** The set-up file calls it after each test file's own hooks. */
export async function removeLocalRoots() {
  for (const root of roots) {
    for (const isolation of ["bubblewrap", "none"] as const)
      if (holdsSandboxes(join(root, isolation))) await destroyAll(root, isolation);
  }
  roots.clear();
  for (const root of made.splice(0)) await removeTree(root);
}

function holdsSandboxes(directory: string) {
  try {
    return readdirSync(join(directory, "sandboxes")).length > 0;
  } catch {
    return false;
  }
}
