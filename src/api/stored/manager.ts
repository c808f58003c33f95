import type { Runtime } from "../../actors/runtime.js";
import { type StoredActor, storedPort } from "../../actors/stored.js";
import type { StoredReference } from "../../contract/references.js";
import type { Listing } from "../../contract/reports.js";
import type { StoredKind } from "../../contract/states.js";
import { completed, submitted } from "../operation/begun.js";
import type { OperationHandle } from "../operation/handle.js";
import { listOptions, type ListOptions, optionsOf, waitOf, type WaitOptions } from "../options.js";
import { named, storedOf } from "../references.js";
import { beginDelete } from "./handle.js";
import { storedInfo } from "./info.js";

export interface StoredManager<Kind extends StoredKind, Handle, Info> {
  /** Reopens one from its saved reference or its id, and reads it. */
  get(reference: StoredReference<Kind> | string, options?: WaitOptions): Promise<Handle>;
  /** One page of those in this scope. */
  list(options?: ListOptions): Promise<Listing<Info>>;
  /** Deletes one and waits for confirmation. Deleting what is already gone succeeds. */
  delete(reference: StoredReference<Kind>, options?: WaitOptions): Promise<void>;
  /** Sends the deletion without waiting for it. */
  submitDelete(
    reference: StoredReference<Kind>,
    options?: WaitOptions,
  ): Promise<OperationHandle<undefined, `${Kind}.delete`>>;
}

export function storedManager<Kind extends StoredKind, Handle, Info>(
  runtime: Runtime,
  kind: Kind,
  handle: (actor: StoredActor<Kind>) => Handle,
): StoredManager<Kind, Handle, Info> {
  return {
    async get(reference, options) {
      const { signal } = waitOf(runtime, options);
      return handle(await storedOf(runtime, kind, named(runtime, kind, reference)).open(signal));
    },
    async list(options) {
      const { signal, ...page } = optionsOf(runtime, listOptions, options);
      const port = storedPort(runtime, kind);
      const { items, nextCursor } = await runtime.caller.read((call) => port.list(page, call), {
        signal,
      });
      const infos = items.map((record) => {
        const target = { id: record.id, ownership: "unknown", facts: record.facts ?? {} } as const;
        return storedInfo(runtime, { ...runtime.origin, kind, ...target }, record) as Info;
      });
      return { items: infos, coverage: "scope", ...(nextCursor && { nextCursor }) };
    },
    delete: async (reference, options) =>
      completed(beginDelete(storedOf(runtime, kind, reference), options)),
    submitDelete: async (reference, options) =>
      submitted(beginDelete(storedOf(runtime, kind, reference), options)),
  };
}
