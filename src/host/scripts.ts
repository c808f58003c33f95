import type { ChildProcess } from "node:child_process";
import { createHash } from "node:crypto";
import { embedded } from "./embedded.generated.js";
import { collect, watchProcess } from "./process.js";
import { spawnClean, type Stdio } from "./spawn.js";

/** The value of `BEACHSIDE_MACHINE` by which machine.sh finds a machine's processes. */
export function markOf(directory: string): string {
  return createHash("sha256").update(directory).digest("hex").slice(0, 32);
}

/** Calls a function of machine.sh, or of `more` shell that builds on it, in a session of its own. */
export function spawnScript(call: readonly string[], stdio: Stdio, more = ""): ChildProcess {
  const script = `eval "$BEACHSIDE_SCRIPT"; "$@"`;
  const env = { BEACHSIDE_SCRIPT: embedded["machine.sh"] + more };
  return spawnClean(["/bin/sh", "-c", script, "beachside", ...call], env, stdio);
}

/** Runs such a function to its end. It finishes even if this process dies meanwhile. */
export async function runScript(call: readonly string[], more = ""): Promise<void> {
  const { exitCode, stderr } = await collect(
    await watchProcess(spawnScript(call, ["pipe", "pipe", "pipe"], more)),
  );
  if (exitCode !== 0) throw new Error(`${call[0]} failed: ${stderr.toString().trim()}`);
}

/** Removes a directory that guests have written to, whatever modes they left. */
export function removeTree(directory: string): Promise<void> {
  return runScript(["remove_tree", directory]);
}
