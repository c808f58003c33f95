// Calls about many sandboxes.
import PQueue from "p-queue";
import * as z from "zod";
import { refusal } from "../../actors/failures.js";
import type { Runtime } from "../../actors/runtime.js";
import { SandboxActor } from "../../actors/sandbox.js";
import { BeachsideError } from "../../contract/errors.js";
import { Label } from "../../contract/labels.js";
import type { SandboxReference } from "../../contract/references.js";
import type { Listing, SandboxInfo } from "../../contract/reports.js";
import type { SandboxRecord } from "../../contract/session.js";
import { storagePolicySchema } from "../../contract/settings.js";
import type { Labels, Page, PageRequest, StoragePolicy } from "../../contract/values.js";
import type { Context } from "../context.js";
import type { SignalOptions } from "../options.js";
import * as schema from "../schemas.js";
import { sandboxInfo } from "./info.js";
import { beginDestroy } from "./lifecycle.js";

const REAP_CONCURRENCY = 64;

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

export async function* iterate(context: Context, options: unknown): AsyncGenerator<SandboxInfo> {
  const { runtime } = context;
  const { labels, signal } = context.options(iterateOptions, options);
  for await (const record of records(runtime, labels, signal))
    yield sandboxInfo(runtime, record.id, record);
}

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
      await (
        await beginDestroy(context, SandboxActor.for(runtime, id), { storage, signal })
      ).completed();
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
