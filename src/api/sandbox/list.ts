// Calls about many sandboxes.
import PQueue from "p-queue";
import * as z from "zod";
import type { Runtime } from "../../actors/runtime.js";
import { SandboxActor } from "../../actors/sandbox.js";
import { BeachsideError } from "../../contract/errors.js";
import { Label } from "../../contract/labels.js";
import type { SandboxReference } from "../../contract/references.js";
import type { Listing, SandboxInfo } from "../../contract/reports.js";
import type { SandboxRecord } from "../../contract/session.js";
import { storagePolicySchema } from "../../contract/settings.js";
import type { Labels, StoragePolicy } from "../../contract/values.js";
import { everySandbox, sandboxPage } from "../../fleets/listing.js";
import { completed } from "../operation/begun.js";
import { listOptions, optionsOf, signalOptions, type SignalOptions } from "../options.js";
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
const pageOptions = listOptions.extend(filter);
const iterateOptions = signalOptions.extend(filter);
const reapInput = signalOptions.extend({
  labels: schema.labels.refine(
    (all) => Object.keys(all).length > 0,
    "name at least one label, so that reap cannot take every sandbox",
  ),
  olderThanSeconds: z.number().nonnegative().optional(),
  dryRun: z.boolean().default(false),
  storage: storagePolicySchema.optional(),
});

export async function list(runtime: Runtime, options: unknown): Promise<Listing<SandboxInfo>> {
  const { signal, ...request } = optionsOf(runtime, pageOptions, options);
  const { items, nextCursor } = await sandboxPage(runtime, request, signal);
  return {
    items: items.map((record) => sandboxInfo(runtime, record.id, record)),
    coverage: runtime.declares.listsOwnOnly ? "beachside-created" : "scope",
    ...(nextCursor && { nextCursor }),
  };
}

export async function* iterate(runtime: Runtime, options: unknown): AsyncGenerator<SandboxInfo> {
  const { labels, signal } = optionsOf(runtime, iterateOptions, options);
  for await (const record of everySandbox(runtime, labels, signal))
    yield sandboxInfo(runtime, record.id, record);
}

export async function reap(runtime: Runtime, input: unknown): Promise<ReapResult[]> {
  const { labels, olderThanSeconds, dryRun, storage, signal } = optionsOf(
    runtime,
    reapInput,
    input,
  );
  const doomed: SandboxRecord[] = [];
  // The whole list comes first: destroying while paging would shift the pages.
  for await (const record of everySandbox(runtime, { ...labels, [Label.managed]: "1" }, signal)) {
    const ageSeconds = (Date.now() - Date.parse(record.createdAt ?? "")) / 1000;
    if (!olderThanSeconds || ageSeconds >= olderThanSeconds) doomed.push(record);
  }
  const destroy = async ({ id }: SandboxRecord): Promise<ReapResult> => {
    const reference: SandboxReference = { ...runtime.origin, kind: "sandbox", id };
    if (dryRun) return { id, reference, status: "would-destroy" };
    try {
      await completed(beginDestroy(SandboxActor.for(runtime, id), { storage, signal }));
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
