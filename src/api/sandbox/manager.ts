import { checkCreate } from "../../actors/operations/submit-create.js";
import { SandboxActor } from "../../actors/sandbox.js";
import type { SandboxReference } from "../../contract/references.js";
import type { CheckResult, Listing, SandboxInfo } from "../../contract/reports.js";
import type { Labels } from "../../contract/values.js";
import { check } from "../check.js";
import type { Context } from "../context.js";
import type { OperationHandle } from "../operation/handle.js";
import type { ListOptions, SignalOptions, WaitOptions } from "../options.js";
import { signalOptions, waitOptions } from "../schemas.js";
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

export function sandboxManager(context: Context): SandboxManager {
  const { runtime } = context;
  return {
    create: async (input, options) =>
      (await beginCreate(context, { input }, options, presentSandbox)).completed(),
    submitCreate: async (input, options) =>
      (await beginCreate(context, { input }, options, presentSandbox)).submitted(),
    checkCreate: (input, options) =>
      check(async () => {
        const { signal } = context.options(signalOptions, options);
        await checkCreate(runtime, (await orderCreate(context, { input, signal })).request, signal);
      }),
    async get(reference, options) {
      const { signal } = context.options(waitOptions, options);
      const { id } = context.reference("sandbox", context.named("sandbox", reference));
      return new Sandbox(context, await SandboxActor.for(runtime, id).open(signal), false);
    },
    getOrCreate: (key, input, options) => getOrCreate(context, key, input, options),
    pool: (options) => new Pool(context, options),
    map: (items, work, options) => map(context, items, work, options),
    list: (options) => list(context, options),
    iterate: (options) => iterate(context, options),
    reap: (input) => reap(context, input),
  };
}
