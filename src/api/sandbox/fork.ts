// A fork goes through a snapshot, since the providers' own forks can miss writes or copy secrets.
import * as z from "zod";
import { restate } from "../../actors/failures.js";
import { ignore } from "../../actors/notify.js";
import { submitCapture } from "../../actors/operations/capture.js";
import type { Created } from "../../actors/operations/create.js";
import { submitCreate } from "../../actors/operations/submit-create.js";
import type { SandboxActor } from "../../actors/sandbox.js";
import { BeachsideError } from "../../contract/errors.js";
import { parse } from "../../contract/parse.js";
import type { CaptureReport } from "../../contract/reports.js";
import { preserveSchema } from "../../contract/settings.js";
import type { Preserve } from "../../contract/values.js";
import type { Context } from "../context.js";
import { signalOptions } from "../schemas.js";
import { checkRestoreInput, orderCreate, type RestoreInput } from "./create.js";
import { forkSubmission, sweepForkSnapshots } from "./fork-snapshots.js";
import { scrap, scrapOutcome, scrapStored, withoutOutcome } from "./scrap.js";

/** How many forks to make, and their settings. None is inherited from the source. */
export interface ForkInput extends RestoreInput {
  /** Default 1, at most 1,000. */
  count?: number | undefined;
  /** What the forks must keep. Defaults to the connection's setting for snapshots. */
  preserve?: Preserve | undefined;
}

export interface Forked extends CaptureReport {
  readonly forks: readonly Created[];
}

const forkInput = z.looseObject({
  count: z.int().min(1).max(1000).default(1),
  preserve: preserveSchema.optional(),
});

/**
 * Makes all the forks or none. An abort takes effect between steps, since a step must end before it
 * can be undone.
 */
async function forkAll(
  context: Context,
  source: SandboxActor,
  { count, preserve, ...input }: z.output<typeof forkInput>,
  signal: AbortSignal | undefined,
): Promise<Forked> {
  const { runtime } = context;
  const undo = async (error: unknown): Promise<never> => {
    await scrapOutcome(context, error);
    throw withoutOutcome(error);
  };
  const as = { submission: forkSubmission() };
  const capture = await submitCapture(runtime, source, { preserve }, as, signal);
  const { snapshot, ...report } = await source.lease.during(capture.wait()).catch(undo);
  const forks: Created[] = [];
  const restore = async (): Promise<void> => {
    context.options(signalOptions, { signal });
    const { request, ...rest } = await orderCreate(context, { input, snapshot, signal });
    const order = { ...rest, request: { ...request, isFork: true } };
    forks.push(await (await submitCreate(runtime, order, signal)).wait().catch(undo));
  };
  const isPinned = runtime.declares.snapshots?.pinnedByCopies;
  try {
    const ends = await Promise.allSettled(Array.from({ length: count }, restore));
    if (!isPinned) await scrapStored(context, snapshot.reference);
    for (const end of ends) if (end.status === "rejected") throw end.reason;
    context.options(signalOptions, { signal });
    return { ...report, forks };
  } catch (error) {
    await Promise.all(forks.map(({ sandbox }) => scrap(context, sandbox)));
    if (isPinned) await scrapStored(context, snapshot.reference).catch(ignore);
    if (!(error instanceof BeachsideError)) throw error;
    if (!snapshot.isOver)
      throw restate(error, { effect: "partial", outcome: { snapshot: snapshot.reference } });
    if (error.effect !== "none" || !report.source.restarted) throw error;
    const message = `${error.message} Sandbox ${source.id} was restarted, which ended its processes.`;
    throw restate(error, { effect: "partial", message });
  }
}

export async function fork(
  context: Context,
  source: SandboxActor,
  given: unknown,
  options: unknown,
): Promise<Forked> {
  const { runtime } = context;
  const { signal } = context.options(signalOptions, options);
  const input = parse(forkInput, given ?? {}, "fork input");
  const { count: _count, preserve: _preserve, ...settings } = input;
  // Before the capture, which may stop the source.
  checkRestoreInput(settings);
  const forking = forkAll(context, source, input, signal);
  // So that `close()` lets it remove the snapshot.
  runtime.cleanUp(() => forking);
  runtime.cleanUp(() => sweepForkSnapshots(context));
  return forking;
}
