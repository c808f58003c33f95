// Calls about many sandboxes, or about one that many callers share.
import PQueue from "p-queue";
import * as z from "zod";
import { backoffMs } from "../actors/backoff.js";
import { UnansweredError } from "../actors/caller.js";
import { hasCode, refusal, restate } from "../actors/failures.js";
import { submitCreate } from "../actors/operations/submit-create.js";
import type { Runtime } from "../actors/runtime.js";
import { SandboxActor } from "../actors/sandbox.js";
import { BeachsideError, type Effect } from "../contract/errors.js";
import { Label } from "../contract/labels.js";
import { parse } from "../contract/parse.js";
import type { SandboxReference } from "../contract/references.js";
import type { Listing, SandboxInfo } from "../contract/reports.js";
import type { SandboxRecord } from "../contract/session.js";
import { storagePolicySchema } from "../contract/settings.js";
import type { Labels, Page, PageRequest, StoragePolicy } from "../contract/values.js";
import { orderCreate } from "./calls/create.js";
import { beginDestroy, beginResume } from "./calls/lifecycle.js";
import type { Context } from "./context.js";
import { sandboxInfo } from "./info.js";
import type { SignalOptions } from "./options.js";
import type { SandboxHandle } from "./sandbox.js";
import * as schema from "./schemas.js";

const REAP_CONCURRENCY = 64;
/** How often `getOrCreate` tries while other callers change the sandbox under it: about 15 s. */
const ROUNDS = 20;

/** Which sandboxes `client.sandboxes.reap()` destroys. */
export interface ReapInput extends SignalOptions {
  /** At least one. Only sandboxes that have them all are touched. */
  labels: Labels;
  /** Spare those created more recently, and those whose age the provider does not give. */
  olderThanSeconds?: number | undefined;
  /** Report what would be destroyed, and destroy nothing. */
  dryRun?: boolean | undefined;
  storage?: StoragePolicy | undefined;
}

/** What `reap()` did with one sandbox. */
export interface ReapResult {
  readonly id: string;
  readonly reference: SandboxReference;
  readonly status: "destroyed" | "would-destroy" | "failed";
  /** Why it `failed`. */
  readonly error?: BeachsideError;
}

const filter = { labels: schema.labels.default({}) };
const listOptions = schema.listOptions.extend(filter);
const iterateOptions = schema.signalOptions.extend(filter);
const reapInput = schema.signalOptions.extend({
  labels: schema.labels.refine(
    (all) => Object.keys(all).length > 0,
    "name at least one label, so that reap cannot take every sandbox",
  ),
  olderThanSeconds: z.number().nonnegative().optional(),
  dryRun: z.boolean().default(false),
  storage: storagePolicySchema.optional(),
});

async function page(
  runtime: Runtime,
  request: PageRequest & { labels: Labels },
  signal: AbortSignal | undefined,
): Promise<Page<SandboxRecord>> {
  const { sandboxes } = runtime.session;
  const wanted = Object.entries(request.labels);
  if (wanted.length > 0) runtime.require(runtime.declares.labels, "labels");
  const read = runtime.require(sandboxes.list?.bind(sandboxes), "listing sandboxes");
  const { items, nextCursor } = await runtime.caller.read((call) => read(request, call), {
    signal,
  });
  // Checked again here, because `reap` must not depend on a provider honouring the filter.
  return {
    items: items.filter(({ labels }) => wanted.every(([key, value]) => labels[key] === value)),
    nextCursor,
  };
}

async function* records(
  runtime: Runtime,
  labels: Labels,
  signal: AbortSignal | undefined,
): AsyncGenerator<SandboxRecord> {
  const ids = new Set<string>();
  const cursors = new Set<string>();
  let cursor: string | undefined;
  do {
    const { items, nextCursor } = await page(runtime, { limit: 200, cursor, labels }, signal);
    // Pages shift while sandboxes come and go, so one can turn up twice.
    for (const record of items) if (ids.size < ids.add(record.id).size) yield record;
    cursor = nextCursor;
    if (cursor && cursors.size === cursors.add(cursor).size) {
      throw refusal("UNAVAILABLE", "The provider's list of sandboxes goes round in a circle.");
    }
  } while (cursor);
}

/** @internal */
export async function list(context: Context, options: unknown): Promise<Listing<SandboxInfo>> {
  const { runtime } = context;
  const { signal, ...request } = context.options(listOptions, options);
  const { items, nextCursor } = await page(runtime, request, signal);
  return {
    items: items.map((record) => sandboxInfo(runtime, record.id, record)),
    coverage: runtime.declares.listsOwnOnly ? "beachside-created" : "scope",
    ...(nextCursor && { nextCursor }),
  };
}

/** @internal */
export async function* iterate(context: Context, options: unknown): AsyncGenerator<SandboxInfo> {
  const { runtime } = context;
  const { labels, signal } = context.options(iterateOptions, options);
  for await (const record of records(runtime, labels, signal))
    yield sandboxInfo(runtime, record.id, record);
}

/** @internal */
export async function reap(context: Context, input: unknown): Promise<ReapResult[]> {
  const { runtime } = context;
  const { labels, olderThanSeconds, dryRun, storage, signal } = context.options(reapInput, input);
  const doomed: SandboxRecord[] = [];
  // The whole list comes first: destroying while paging would shift the pages.
  for await (const record of records(runtime, { ...labels, [Label.managed]: "1" }, signal)) {
    const ageSeconds = (Date.now() - Date.parse(record.createdAt ?? "")) / 1000;
    if (!olderThanSeconds || ageSeconds >= olderThanSeconds) doomed.push(record);
  }
  const destroy = async ({ id }: SandboxRecord): Promise<ReapResult> => {
    const reference: SandboxReference = { ...runtime.origin, kind: "sandbox", id };
    if (dryRun) return { id, reference, status: "would-destroy" };
    try {
      await context.completed(
        "destroy",
        await beginDestroy(context, SandboxActor.for(runtime, id), { storage, signal }),
      );
      return { id, reference, status: "destroyed" };
    } catch (error) {
      if (!(error instanceof BeachsideError)) throw error;
      return { id, reference, status: "failed", error };
    }
  };
  return new PQueue({ concurrency: REAP_CONCURRENCY }).addAll(
    doomed.map((record) => () => destroy(record)),
  );
}

/** Whether another caller's change explains the error, so that starting over may work. */
function wasOvertaken({ state }: SandboxActor, error: BeachsideError): boolean {
  if (state === "deleting" || state === "deleted") return true;
  if (error.code !== "UNAVAILABLE") return hasCode(error, "CONFLICT", "NOT_FOUND");
  return error.effect === "none" && state !== "failed" && !(error instanceof UnansweredError);
}

/** @internal */
export async function getOrCreate(
  context: Context,
  givenKey: unknown,
  input: unknown,
  options: unknown,
): Promise<SandboxHandle<true>> {
  const { runtime } = context;
  const wait = context.options(schema.waitOptions, options);
  const { signal } = wait;
  const key = `getOrCreate:${parse(schema.key, givenKey, "key")}`;
  const order = { ...(await orderCreate(context, { input, key, signal })), fingerprint: undefined };
  // Once one of its steps has changed something, a later refusal no longer proves no effect.
  let hasActed = false;
  for (let round = 1; ; round += 1) {
    let sandbox: SandboxActor | undefined;
    try {
      await runtime.caller.sleep(backoffMs(round - 1), signal);
      const creation = await submitCreate(runtime, order, signal);
      const joins = "sandbox" in creation.plan.token;
      if (joins) sandbox = SandboxActor.for(runtime, String(creation.plan.token.sandbox));
      ({ sandbox } = await creation.wait(wait));
      hasActed ||= !joins;
      await sandbox.queue.drain(signal);
      if (!sandbox.allows("use")) await sandbox.settle(signal);
      if (sandbox.allows("resume")) {
        await context.completed("resume", await beginResume(context, sandbox, wait));
        hasActed = true;
      }
      sandbox.recordFor("use");
      return context.handles.sandbox(sandbox);
    } catch (error) {
      if (!(error instanceof BeachsideError)) throw error;
      const effect: Effect = hasActed && error.effect === "none" ? "partial" : error.effect;
      if (!sandbox) throw restate(error, { effect });
      if (!wasOvertaken(sandbox, error) || round === ROUNDS)
        throw restate(error, { effect, outcome: { sandbox: sandbox.reference } });
      hasActed ||= effect !== "none";
    }
  }
}
