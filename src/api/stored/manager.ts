import { type StoredActor, storedPort } from "../../actors/stored.js";
import type { StoredReference } from "../../contract/references.js";
import type { Listing } from "../../contract/reports.js";
import type { StoredKind } from "../../contract/states.js";
import type { Context } from "../context.js";
import type { OperationHandle } from "../operation/handle.js";
import type { ListOptions, WaitOptions } from "../options.js";
import { listOptions, waitOptions } from "../schemas.js";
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
  context: Context,
  kind: Kind,
  handle: (actor: StoredActor<Kind>) => Handle,
): StoredManager<Kind, Handle, Info> {
  const { runtime } = context;
  return {
    async get(reference, options) {
      const { signal } = context.options(waitOptions, options);
      return handle(await context.stored(kind, context.named(kind, reference)).open(signal));
    },
    async list(options) {
      const { signal, ...page } = context.options(listOptions, options);
      const port = storedPort(runtime, kind);
      const { items, nextCursor } = await runtime.caller.read((call) => port.list(page, call), {
        signal,
      });
      const infos = items.map((record) => {
        const { id, facts = {} } = record;
        return storedInfo(
          runtime,
          { ...runtime.origin, kind, id, ownership: "unknown", facts },
          record,
        ) as Info;
      });
      return { items: infos, coverage: "scope", ...(nextCursor && { nextCursor }) };
    },
    async delete(reference, options) {
      await (await beginDelete(context, context.stored(kind, reference), options)).completed();
    },
    async submitDelete(reference, options) {
      return (await beginDelete(context, context.stored(kind, reference), options)).submitted();
    },
  };
}
