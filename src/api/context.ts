import { setMaxListeners } from "node:events";
import { isDeepStrictEqual } from "node:util";
import type * as z from "zod";
import { clientClosed, refusal } from "../actors/failures.js";
import type { Runtime } from "../actors/runtime.js";
import { StoredActor, storedPort } from "../actors/stored.js";
import { parse } from "../contract/parse.js";
import { REFERENCE_VERSION, type References, referenceSchemas } from "../contract/references.js";
import type { StoredKind } from "../contract/states.js";
import type { StoragePolicy } from "../contract/values.js";

/** What every manager and handle of one client shares. */
export class Context {
  constructor(
    readonly runtime: Runtime,
    /** Undefined unless the caller named one. */
    readonly storage: StoragePolicy | undefined,
    /** Its calls may still begin while the client is closing. */
    readonly isForCleanUp = false,
  ) {}

  /** Checks a call's options, and that the call may begin at all. */
  options<Output extends { signal?: AbortSignal | undefined }>(
    schema: z.ZodType<Output>,
    given: unknown,
  ): Output {
    if (this.runtime.closing && !this.isForCleanUp) throw clientClosed();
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

  /** The reference that an id stands for. Anything else is returned as it is. */
  named(kind: "sandbox" | StoredKind, given: unknown): unknown {
    if (typeof given !== "string" || given.startsWith("{")) return given;
    const reference = { ...this.runtime.origin, kind, id: given };
    return kind === "sandbox" ? reference : { ...reference, ownership: "unknown", facts: {} };
  }

  /** The actor behind a saved reference to a snapshot, volume or image. */
  stored<Kind extends StoredKind>(kind: Kind, reference: unknown): StoredActor<Kind> {
    storedPort(this.runtime, kind);
    return StoredActor.for(this.runtime, kind, this.reference(kind, reference));
  }
}
