// Ends an `await using`, where the caller has no chance to flush the sandbox's volumes first.
import { hasCode, restate } from "../../actors/failures.js";
import { mountsOf } from "../../actors/operations/destroy.js";
import { submitResume } from "../../actors/operations/transition.js";
import type { SandboxActor } from "../../actors/sandbox.js";
import { BeachsideError } from "../../contract/errors.js";
import { scrap } from "../../fleets/scrap.js";
import { presentOutput, startExec } from "../command/exec.js";
import { completed } from "../operation/begun.js";
import { embedded } from "./embedded.generated.js";

/** Ends the writers and syncs the mounts, where volumes are not known to be durable. */
async function flush(sandbox: SandboxActor): Promise<void> {
  if (sandbox.isOver) await sandbox.refresh();
  if (sandbox.isOver) return;
  const mounts = await mountsOf(sandbox);
  const paths = mounts.filter(({ access }) => access === "read-write").map(({ path }) => path);
  if (paths.length === 0) return;
  await sandbox.queue.drain();
  await sandbox.settle();
  // Nothing runs in these, so nothing is left to write.
  if (["archived", "deleting", "deleted"].includes(sandbox.state)) return;
  if (sandbox.state === "paused") await (await submitResume(sandbox, {})).wait();
  await sandbox
    .readGuest(async ({ commands }, call) => commands.endAll?.(call))
    // Without Python, only the script below can find the writers.
    .catch((error: unknown) => (hasCode(error, "UNSUPPORTED") ? undefined : Promise.reject(error)));
  const input = { command: ["sh", "-c", embedded["flush.sh"], "flush", ...paths] };
  await completed(startExec(sandbox, { input, waits: true }, { check: true }), presentOutput);
}

export async function dispose(sandbox: SandboxActor): Promise<void> {
  const { settings, declares } = sandbox.runtime;
  const { storage = "allow-unconfirmed" } = settings;
  if (storage === "allow-unconfirmed" && !declares.volumes?.durable) {
    await flush(sandbox).catch((error: unknown) => {
      if (!(error instanceof BeachsideError)) throw error;
      // A caller who set `allow-unconfirmed` explicitly has accepted the risk.
      if (settings.storage) return;
      const why = `${error.message} ${error.output?.stderrText(1000) ?? ""}`.trim();
      throw restate(error, {
        code: "UNAVAILABLE",
        message: `Sandbox ${sandbox.id} was kept, because its volumes could not be flushed. Reopen error.outcome.sandbox to destroy it. ${why}`,
        outcome: { sandbox: sandbox.reference },
      });
    });
  }
  await scrap(sandbox, storage);
}
