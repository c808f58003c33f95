import { existsSync } from "node:fs";
import type * as z from "zod";
import { pageOf } from "../../contract/results.js";
import type { StoredPort, StoredRecord } from "../../contract/session.js";
import { Damage, readRecord, SUBMISSION } from "./records.js";
import type { Store } from "./store.js";

/** What snapshots and volumes share: a directory named for its submission, with a record in it. */
export function storedPort(
  store: Store,
  kind: "snapshot" | "volume",
  schema: z.ZodType<Omit<StoredRecord, "id" | "nativeState">>,
): StoredPort {
  const shelf = `${kind}s` as const;
  const read = (id: string): StoredRecord | null => {
    if (!SUBMISSION.test(id)) return null;
    const file = readRecord(store.path(shelf, id, `${kind}.json`), schema);
    if (!(file instanceof Damage)) return { ...file, id, nativeState: "ready" };
    return existsSync(store.path(shelf, id))
      ? { id, nativeState: "damaged", reason: file.reason }
      : null;
  };
  return {
    get: async ({ id }) => read(id),
    find: async (submission) => read(submission),
    list: async (page) =>
      pageOf(
        store.submissions(shelf).flatMap((id) => read(id) ?? []),
        page,
      ),
    delete: ({ id }) => store.remove(store.path(shelf, id)),
  };
}
