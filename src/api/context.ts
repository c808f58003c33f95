import { setMaxListeners } from "node:events";
import { isDeepStrictEqual } from "node:util";
import type * as z from "zod";
import { refusal, clientClosed } from "../actors/failures.js";
import type { Operation } from "../actors/operation.js";
import type { Runtime } from "../actors/runtime.js";
import type { SandboxActor } from "../actors/sandbox.js";
import { StoredActor, storedPort } from "../actors/stored.js";
import { BeachsideError } from "../contract/errors.js";
import { parse } from "../contract/parse.js";
import { REFERENCE_VERSION, type References, referenceSchemas } from "../contract/references.js";
import type { OperationKind, StoredKind } from "../contract/states.js";
import type { StoragePolicy } from "../contract/values.js";
import type { OperationHandle, OperationResults } from "./operation.js";
import type { SandboxHandle } from "./sandbox.js";
import type { ImageHandle, SnapshotHandle, VolumeHandle } from "./stored.js";

/** Handles make one another, so they get each other's constructors from here. */
export interface Handles {
  sandbox(actor: SandboxActor, exclusive?: boolean): SandboxHandle<true>;
  snapshot(actor: StoredActor<"snapshot">): SnapshotHandle;
  volume(actor: StoredActor<"volume">): VolumeHandle;
  image(actor: StoredActor<"image">): ImageHandle;
  operation<Kind extends OperationKind>(
    kind: Kind,
    operation: Operation<unknown>,
  ): OperationHandle<OperationResults[Kind], Kind>;
  /** What callers get for what the actors made of an operation. */
  result<Kind extends OperationKind>(
    kind: Kind,
    operation: Operation<unknown>,
    raw: unknown,
  ): OperationResults[Kind];
}

/** What every manager and handle of one client shares. */
export class Context {
  readonly handles: Handles;

  constructor(
    readonly runtime: Runtime,
    readonly storage: StoragePolicy,
    handles: (context: Context) => Handles,
  ) {
    this.handles = handles(this);
  }

  /** Checks a call's options, and that the call may begin at all. */
  options<Output extends { signal?: AbortSignal | undefined }>(
    schema: z.ZodType<Output>,
    given: unknown,
  ): Output {
    if (this.runtime.closing) throw clientClosed();
    const options = parse(schema, given ?? {}, "options");
    this.runtime.caller.throwIfInterrupted(options.signal);
    // A fleet's calls often share one signal, and Node would call its eleventh listener a leak.
    if (options.signal) setMaxListeners(0, options.signal);
    return options;
  }

  /** Checks that a saved reference is whole, of the right kind, and from this scope. */
  reference<Kind extends keyof References>(kind: Kind, given: unknown): References[Kind] {
    const invalid = (problem: string): Error =>
      refusal("INVALID_ARGUMENT", `Invalid ${kind} reference: ${problem}`);
    if (typeof given !== "object" || given === null) {
      throw invalid("expected the whole saved reference as an object, not an id or JSON text.");
    }
    const version = "version" in given && given.version;
    if (typeof version === "number" && version > REFERENCE_VERSION) {
      throw invalid(`its format is ${version}, from a newer Beachside. Upgrade to open it.`);
    }
    const reference = parse(referenceSchemas[kind], given, `${kind} reference`);
    const { provider, apiGeneration, scope } = this.runtime.origin;
    if (reference.provider !== provider || reference.apiGeneration !== apiGeneration) {
      throw invalid(
        `it is for ${reference.provider} ${reference.apiGeneration}, and this client is connected to ${provider} ${apiGeneration}.`,
      );
    }
    if (!isDeepStrictEqual(reference.scope, scope)) {
      throw invalid(
        `it belongs to the scope ${JSON.stringify(reference.scope)}, and this client's is ${JSON.stringify(scope)}. Connect with the settings that made it.`,
      );
    }
    return reference;
  }

  /** The actor behind a saved reference to a snapshot, volume or image. */
  stored<Kind extends StoredKind>(kind: Kind, reference: unknown): StoredActor<Kind> {
    storedPort(this.runtime, kind);
    return StoredActor.for(this.runtime, kind, this.reference(kind, reference));
  }

  /** The `submit…` form of a call: resolves once the provider has answered the first request. */
  async submitted<Kind extends OperationKind>(
    kind: Kind,
    { operation, signal, onAbort }: Begun,
  ): Promise<OperationHandle<OperationResults[Kind], Kind>> {
    await this.#unlessAborted(operation.dispatched(signal), signal, onAbort);
    return this.handles.operation(kind, operation);
  }

  /** The plain form of a call: resolves with its result. */
  async completed<Kind extends OperationKind>(
    kind: Kind,
    { operation, signal, pollMs, onAbort }: Begun,
  ): Promise<OperationResults[Kind]> {
    const raw = await this.#unlessAborted(operation.wait({ signal, pollMs }), signal, onAbort);
    return this.handles.result(kind, operation, raw);
  }

  #unlessAborted(
    waiting: Promise<unknown>,
    signal: AbortSignal | undefined,
    onAbort: Begun["onAbort"],
  ): Promise<unknown> {
    if (!onAbort || !signal) return waiting;
    const removeLeftovers = (error: unknown): unknown =>
      error instanceof BeachsideError && error.effect !== "none" && onAbort();
    // At the abort itself, so that a `close()` on the next line already has it to wait for.
    const cleanUp = (): void => this.runtime.cleanUp(() => waiting.catch(removeLeftovers));
    if (signal.aborted) cleanUp();
    signal.addEventListener("abort", cleanUp);
    return waiting.finally(() => signal.removeEventListener("abort", cleanUp));
  }
}

/** An operation that has begun, and how its caller means to wait for it. */
export interface Begun {
  readonly operation: Operation<unknown>;
  readonly signal?: AbortSignal | undefined;
  readonly pollMs?: number | undefined;
  /** Removes what an aborted call leaves behind. */
  readonly onAbort?: (() => Promise<unknown>) | undefined;
}
