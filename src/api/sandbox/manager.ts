import { checkCreate } from "../../actors/operations/submit-create.js";
import type { Runtime } from "../../actors/runtime.js";
import type { SandboxReference } from "../../contract/references.js";
import type { CheckResult, Listing, SandboxInfo } from "../../contract/reports.js";
import type { Labels } from "../../contract/values.js";
import { check } from "../check.js";
import { completed, submitted } from "../operation/begun.js";
import type { OperationHandle } from "../operation/handle.js";
import {
  type ListOptions,
  signalOf,
  type SignalOptions,
  waitOf,
  type WaitOptions,
} from "../options.js";
import { named, sandboxOf } from "../references.js";
import { beginCreate, type CreateInput, type CreateOptions, orderCreate } from "./create.js";
import { getOrCreate, type GetOrCreateOptions } from "./get-or-create.js";
import { presentSandbox, Sandbox, type SandboxHandle } from "./handle.js";
import { iterate, list, reap, type ReapInput, type ReapResult } from "./list.js";
import { map, type MapOptions, type MapResult, type MapWork } from "./map.js";
import { Pool, type PoolOptions, type SandboxPool } from "./pool.js";

/** `client.sandboxes`. */
export interface SandboxManager {
  /** Creates a sandbox and waits until it runs. */
  create(input?: CreateInput, options?: CreateOptions): Promise<SandboxHandle>;
  /** Sends the create without waiting for the sandbox. */
  submitCreate(
    input?: CreateInput,
    options?: CreateOptions,
  ): Promise<OperationHandle<SandboxHandle, "create">>;
  /** Says whether `create` would accept this input, and allocates nothing. */
  checkCreate(input?: CreateInput, options?: SignalOptions): Promise<CheckResult>;
  /** Reopens a sandbox from its saved reference or its id. It neither resumes nor renews it. */
  get(reference: SandboxReference | string, options?: WaitOptions): Promise<SandboxHandle>;
  /**
   * The one running sandbox for a key, whether it was absent, suspended or mid-transition. `input`
   * is used only to create it. `capabilities().getOrCreate` says whether racing processes are exact.
   */
  getOrCreate(
    key: string,
    input?: CreateInput,
    options?: GetOrCreateOptions,
  ): Promise<SandboxHandle>;
  /** Keeps `size` sandboxes ready, and starts filling at once. */
  pool(options: PoolOptions): SandboxPool;
  /**
   * Runs `work` once for each item, each in a new sandbox that it then destroys, and yields the
   * results as they finish. It reads `items` lazily. An abort, a `break` or a throw destroys all.
   */
  map<Item, Result>(
    items: Iterable<Item> | AsyncIterable<Item>,
    work: MapWork<Item, Result>,
    options?: MapOptions,
  ): AsyncGenerator<MapResult<Item, Result>>;
  /** One page of sandboxes, with `labels` only those that have them all. A list can lag behind. */
  list(options?: ListOptions & { labels?: Labels | undefined }): Promise<Listing<SandboxInfo>>;
  /** Every sandbox, page after page. */
  iterate(options?: SignalOptions & { labels?: Labels | undefined }): AsyncIterable<SandboxInfo>;
  /** Destroys the sandboxes that Beachside created with all these labels, and reports on each. */
  reap(input: ReapInput): Promise<ReapResult[]>;
}

export function sandboxManager(runtime: Runtime): SandboxManager {
  return {
    create: (input, options) => completed(beginCreate(runtime, { input }, options), presentSandbox),
    submitCreate: (input, options) =>
      submitted(beginCreate(runtime, { input }, options), presentSandbox),
    checkCreate: (input, options) =>
      check(async () => {
        const signal = signalOf(runtime, options);
        await checkCreate(runtime, await orderCreate(runtime, { input, signal }));
      }),
    async get(reference, options) {
      const { signal } = waitOf(runtime, options);
      const actor = sandboxOf(runtime, named(runtime, "sandbox", reference));
      return new Sandbox(await actor.open(signal), false);
    },
    getOrCreate: (key, input, options) => getOrCreate(runtime, key, input, options),
    pool: (options) => new Pool(runtime, options),
    map: (items, work, options) => map(runtime, items, work, options),
    list: (options) => list(runtime, options),
    iterate: (options) => iterate(runtime, options),
    reap: (input) => reap(runtime, input),
  };
}
