// One snapshot for a key. Racing callers share one keyed sandbox, the builder. It has a short lifetime
// that only the building caller renews, so if that caller dies, it expires and another takes over.
import { backoffMs } from "../actors/backoff.js";
import { hasCode } from "../actors/failures.js";
import { KeepAlive } from "../actors/keep-alive.js";
import { ignore } from "../actors/notify.js";
import type { Operation } from "../actors/operation.js";
import { submitCapture } from "../actors/operations/capture.js";
import type { Created } from "../actors/operations/create.js";
import { submitRenew } from "../actors/operations/renew.js";
import { type CreateOrder, submitCreate, withLabels } from "../actors/operations/submit-create.js";
import type { Runtime } from "../actors/runtime.js";
import type { SandboxActor } from "../actors/sandbox.js";
import { StoredActor } from "../actors/stored.js";
import { BeachsideError } from "../contract/errors.js";
import type { Labels, Preserve } from "../contract/values.js";
import { beginGroup } from "./leftovers.js";
import { scrap, scrapOutcome, scrapStored } from "./scrap.js";
import { isBadStart, STARTS } from "./supply.js";
import { Workflow } from "./workflow.js";

/** How long a dead caller's builder holds the others up. */
export const BUILDER_SECONDS = 300;

export interface KeyedBuild {
  readonly submission: string;
  readonly request: { preserve?: Preserve | undefined; labels?: Labels | undefined };
  readonly signal: AbortSignal | undefined;
  readonly orderBuilder: () => Promise<CreateOrder>;
  /** Rejects with `CONFLICT` for every caller but the first. */
  readonly claim: (builder: SandboxActor) => Promise<unknown>;
  readonly build: (builder: SandboxActor) => unknown;
}

export async function keyedSnapshot(
  runtime: Runtime,
  { submission, request, signal, orderBuilder, claim, build }: KeyedBuild,
): Promise<StoredActor<"snapshot">> {
  const { caller, closers, limits, settings, declares } = runtime;
  let snapshot: StoredActor<"snapshot"> | undefined;
  let builder: SandboxActor;
  let keepAlive: KeepAlive | undefined;
  let badStarts = 0;

  /** Waits out a capture or a deletion that is under way, and clears a failed capture away. */
  async function find(): Promise<"found" | undefined> {
    const found = await StoredActor.find(runtime, "snapshot", submission, { signal });
    if (found?.state === "creating") await found.settle(signal);
    const isSpoilt = found && ["failed", "deleting", "deleted"].includes(found.state);
    if (isSpoilt) await scrapStored(found);
    snapshot = isSpoilt ? undefined : found;
    return snapshot && "found";
  }

  async function removeBuilder(): Promise<void> {
    keepAlive?.stop();
    // If this fails it expires, and the snapshot or the build's own error matters more.
    await scrap(builder).catch(ignore);
    closers.delete(removeBuilder);
  }

  await new Workflow(runtime, "keyed-snapshot").run({
    finding: find,

    async starting() {
      let creation: Operation<Created> | undefined;
      try {
        const order = withLabels(await orderBuilder(), beginGroup(runtime, submission));
        // Any caller's builder will do, whatever its input.
        creation = await submitCreate(runtime, { ...order, fingerprint: undefined });
        // It comes up even after an abort, since others may have joined it.
        builder = (await creation.wait()).sandbox;
        return "done";
      } catch (error) {
        // With any other effect, or if reads only miss it, it may be running another caller's build.
        if (creation && error instanceof BeachsideError && error.effect === "partial")
          await scrapOutcome(creation, error, creation.plan.resource.isOver).catch(ignore);
        if (!isBadStart(error) || ++badStarts === STARTS) throw error;
        return "retry";
      }
    },

    async claiming() {
      if (builder.state !== "running") return "taken";
      try {
        await claim(builder);
        return "done";
      } catch (error) {
        // Its owner may have stopped it for the capture, or be done with it.
        if (hasCode(error, "CONFLICT") || (await builder.refresh()).state !== "running")
          return "taken";
        throw error;
      }
    },

    async waiting() {
      for (let attempt = 0; !(await find()); attempt += 1) {
        await limits.poll(signal, backoffMs(attempt));
        const { state, record } = await builder.refresh(signal);
        if (state === "deleted" || state === "deleting") return;
        // Where a lifetime ends in suspension, nothing else removes a dead caller's builder.
        const hasExpired = !(Date.parse(record?.expiresAt ?? "") > settings.clock.now());
        if (state === "failed" || (["archived", "paused"].includes(state) && hasExpired))
          return scrap(builder);
      }
    },

    async building() {
      closers.add(removeBuilder);
      keepAlive = declares.expiry && new KeepAlive(builder, BUILDER_SECONDS);
      // An earlier builder may have finished since this caller looked.
      if (await find()) return "found";
      await caller.scoped(signal, () => build(builder));
      return "done";
    },

    async capturing() {
      // A provider may refuse renewals while it captures.
      if (keepAlive)
        await (await submitRenew(builder, settings.captureSeconds, { signal })).wait({ signal });
      const capture = await submitCapture(builder, request, { submission });
      try {
        ({ snapshot } = await capture.wait());
      } catch (error) {
        // The builder is not needed again, so its restart does not matter.
        if (hasCode(error, "SOURCE_RESTART_FAILED") && (await find())) return;
        await scrapOutcome(capture, error).catch(ignore);
        throw error;
      }
    },

    cleaning: removeBuilder,
    undoing: removeBuilder,
  });
  return snapshot as StoredActor<"snapshot">;
}
