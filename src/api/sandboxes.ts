import { checkCreate } from "../actors/operations/submit-create.js";
import { SandboxActor } from "../actors/sandbox.js";
import type { SandboxReference } from "../contract/references.js";
import type { CheckResult, Listing, SandboxInfo } from "../contract/reports.js";
import type { Labels } from "../contract/values.js";
import { beginCreate, orderCreate } from "./calls/create.js";
import { check } from "./check.js";
import type { Context } from "./context.js";
import { getOrCreate, iterate, list, reap, type ReapInput, type ReapResult } from "./fleet.js";
import type { OperationHandle } from "./operation.js";
import type {
  CreateInput,
  CreateOptions,
  ListOptions,
  SignalOptions,
  WaitOptions,
} from "./options.js";
import type { SandboxHandle } from "./sandbox.js";
import { signalOptions, waitOptions } from "./schemas.js";

export interface SandboxManager<Complete extends boolean = false> {
  /** Creates a sandbox and waits until it runs. */
  create(input?: CreateInput, options?: CreateOptions): Promise<SandboxHandle<Complete>>;
  /** Sends the create without waiting for the sandbox. */
  submitCreate(
    input?: CreateInput,
    options?: CreateOptions,
  ): Promise<OperationHandle<SandboxHandle<Complete>, "create">>;
  /** Says whether `create` would accept this input, and allocates nothing. */
  checkCreate(input?: CreateInput, options?: SignalOptions): Promise<CheckResult>;
  /** Reopens a sandbox from its saved reference. It neither resumes nor renews it. */
  get(reference: SandboxReference, options?: WaitOptions): Promise<SandboxHandle<Complete>>;
  /**
   * The one running sandbox for a key, whether it was absent, suspended or mid-transition. `input`
   * is used only to create it. `capabilities().getOrCreate` says whether racing processes are exact.
   */
  getOrCreate(
    key: string,
    input?: CreateInput,
    options?: WaitOptions,
  ): Promise<SandboxHandle<Complete>>;
  /** One page of sandboxes, with `labels` only those that have them all. A list can lag behind. */
  list(options?: ListOptions & { labels?: Labels | undefined }): Promise<Listing<SandboxInfo>>;
  /** Every sandbox, page after page. */
  iterate(options?: SignalOptions & { labels?: Labels | undefined }): AsyncIterable<SandboxInfo>;
  /** Destroys the sandboxes that Beachside created with all these labels, and reports on each. */
  reap(input: ReapInput): Promise<ReapResult[]>;
}

/** @internal */
export function sandboxManager(context: Context): SandboxManager<true> {
  const { runtime, handles } = context;
  return {
    create: async (input, options) =>
      context.completed("create", await beginCreate(context, { input }, options)),
    submitCreate: async (input, options) =>
      context.submitted("create", await beginCreate(context, { input }, options)),
    checkCreate: (input, options) =>
      check(async () => {
        const { signal } = context.options(signalOptions, options);
        await checkCreate(runtime, (await orderCreate(context, { input, signal })).request, signal);
      }),
    async get(reference, options) {
      const { signal } = context.options(waitOptions, options);
      const { id } = context.reference("sandbox", reference);
      return handles.sandbox(await SandboxActor.for(runtime, id).open(signal));
    },
    getOrCreate: (key, input, options) => getOrCreate(context, key, input, options),
    list: (options) => list(context, options),
    iterate: (options) => iterate(context, options),
    reap: (input) => reap(context, input),
  };
}
