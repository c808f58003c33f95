// A fork goes through a snapshot, since the providers' own forks can miss writes or copy secrets.
import { clientClosed, restate } from "../actors/failures.js";
import { ignore } from "../actors/notify.js";
import type { Operation } from "../actors/operation.js";
import { type Captured, submitCapture } from "../actors/operations/capture.js";
import { type CreateOrder, submitCreate } from "../actors/operations/submit-create.js";
import type { SandboxActor } from "../actors/sandbox.js";
import type { StoredActor } from "../actors/stored.js";
import { BeachsideError } from "../contract/errors.js";
import type { CaptureReport } from "../contract/reports.js";
import type { Preserve } from "../contract/values.js";
import { forkSubmission, sweepForkSnapshots } from "./leftovers.js";
import { scrap, scrapOutcome, scrapStored, withoutOutcome } from "./scrap.js";
import { Workflow } from "./workflow.js";

export interface Forking {
  readonly count: number;
  readonly preserve: Preserve | undefined;
  /** It takes effect between steps, since a step must end before it can be undone. */
  readonly signal: AbortSignal | undefined;
  readonly orderFrom: (snapshot: StoredActor<"snapshot">) => Promise<CreateOrder>;
}

/** If the operation fails, what it made is removed first. */
function resultOrNothing<Result>(operation: Operation<Result>): Promise<Result> {
  return operation.wait().catch(async (error: unknown) => {
    await scrapOutcome(operation, error);
    throw withoutOutcome(error);
  });
}

export async function fork(
  source: SandboxActor,
  { count, preserve, signal, orderFrom }: Forking,
): Promise<CaptureReport & { readonly forks: readonly SandboxActor[] }> {
  const { runtime } = source;
  const isPinned = runtime.declares.snapshots?.pinnedByCopies;
  const forks: SandboxActor[] = [];
  let captured: Captured | undefined;
  const checkWanted = (): void => {
    if (runtime.closing) throw clientClosed();
    runtime.caller.throwIfInterrupted(signal);
  };
  const restore = async (): Promise<void> => {
    checkWanted();
    const { request, ...order } = await orderFrom((captured as Captured).snapshot);
    const creation = await submitCreate(runtime, {
      ...order,
      request: { ...request, isFork: true },
    });
    forks.push((await resultOrNothing(creation)).sandbox);
  };

  // A `close()` that has begun would not wait for the clean-up below.
  checkWanted();
  const forking = new Workflow(runtime, "fork", source.id).run({
    async capturing() {
      const as = { submission: forkSubmission(), signal };
      const capture = await submitCapture(source, { preserve }, as);
      captured = await source.lease.during(resultOrNothing(capture));
    },
    async restoring() {
      const ends = await Promise.allSettled(Array.from({ length: count }, restore));
      for (const end of ends) if (end.status === "rejected") throw end.reason;
    },
    async cleaning() {
      if (captured && !isPinned) await scrapStored(captured.snapshot);
      checkWanted();
    },
    async undoing(error) {
      if (!captured) return;
      const removals = await Promise.allSettled(forks.map((sandbox) => scrap(sandbox)));
      await scrapStored(captured.snapshot).catch(ignore);
      for (const end of removals) if (end.status === "rejected") throw end.reason;
      if (!(error instanceof BeachsideError)) return;
      const { outcome } = captured.snapshot;
      if (outcome.snapshot) throw restate(error, { effect: "partial", outcome });
      if (error.effect !== "none" || !captured.source.restarted) return;
      const message = `${error.message} Sandbox ${source.id} was restarted, which ended its processes.`;
      throw restate(error, { effect: "partial", message });
    },
  });
  // So that `close()` lets it remove the snapshot.
  runtime.cleanUp(() => forking);
  sweepForkSnapshots(runtime);
  await forking;
  const { snapshot: _snapshot, ...report } = captured as Captured;
  return { ...report, forks };
}
