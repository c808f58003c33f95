// Destroys a sandbox at the end of `await using`, where the caller has no chance to flush its
// volumes first.
import { hasCode, restate } from "../../actors/failures.js";
import { mountsOf } from "../../actors/operations/destroy.js";
import type { SandboxActor } from "../../actors/sandbox.js";
import { BeachsideError } from "../../contract/errors.js";
import { beginExec } from "../command/exec.js";
import type { Context } from "../context.js";
import { signalOptions } from "../schemas.js";
import { embedded } from "./embedded.generated.js";
import { beginResume } from "./lifecycle.js";
import { scrap } from "./scrap.js";

/**
 * Ends the writers and syncs the mounts, for a provider whose volumes are not known to be durable.
 */
async function flush(context: Context, sandbox: SandboxActor): Promise<void> {
  if (sandbox.isOver) await sandbox.refresh(undefined);
  if (sandbox.isOver) return;
  const mounts = await mountsOf(context.runtime, sandbox.record, undefined);
  const paths = mounts.filter(({ access }) => access === "read-write").map(({ path }) => path);
  if (paths.length === 0) return;
  await sandbox.queue.drain(undefined);
  await sandbox.settle(undefined);
  // Nothing runs in these, so nothing is left to write.
  if (["archived", "deleting", "deleted"].includes(sandbox.state)) return;
  if (sandbox.state === "paused") await (await beginResume(context, sandbox, {})).completed();
  await sandbox
    .readGuest(async ({ commands }, call) => commands.endAll?.(call), {})
    // Without Python, only the script below can find the writers.
    .catch((error: unknown) => (hasCode(error, "UNSUPPORTED") ? undefined : Promise.reject(error)));
  const input = ["sh", "-c", embedded["flush.sh"], "flush", ...paths];
  await (await beginExec(context, sandbox, { input, waits: true }, {})).completed();
}

export async function dispose(context: Context, sandbox: SandboxActor): Promise<void> {
  context.options(signalOptions, undefined);
  const { storage = "allow-unconfirmed" } = context;
  if (storage === "allow-unconfirmed" && !context.runtime.declares.volumes?.durable) {
    await flush(context, sandbox).catch((error: unknown) => {
      if (!(error instanceof BeachsideError)) throw error;
      // A caller who set `allow-unconfirmed` explicitly has accepted the risk.
      if (context.storage) return;
      const why = `${error.message} ${error.output?.stderrText(1000) ?? ""}`.trim();
      throw restate(error, {
        code: "UNAVAILABLE",
        message: `Sandbox ${sandbox.id} was kept, because its volumes could not be flushed. Reopen error.outcome.sandbox to destroy it. ${why}`,
        outcome: { sandbox: sandbox.reference },
      });
    });
  }
  await scrap(context, sandbox, storage);
}
