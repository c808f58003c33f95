import { join } from "node:path";
import type { SnapshotPort } from "../../contract/session.js";
import { Preserve } from "../../contract/values.js";
import { refusalFor } from "./errors.js";
import { snapshotFile, writeRecord } from "./records.js";
import { LocalSandbox } from "./sandbox.js";
import { publish, type Store } from "./store.js";
import { storedPort } from "./stored.js";

const preserve = Preserve.FILESYSTEM;

export function snapshotPort(store: Store): SnapshotPort {
  return {
    ...storedPort(
      store,
      "snapshot",
      snapshotFile.transform((file) => ({ ...file, preserve })),
    ),
    plan: () => ({ preserve }),

    async capture({ id }, { submission, labels }, { signal }) {
      const source = new LocalSandbox(store, id);
      const file = { createdAt: new Date().toISOString(), sourceSandboxId: id, labels };
      await source.change("capturing", signal, (machine) =>
        store
          .withDraft(async (draft) => {
            // If the source was deleted meanwhile, the copy may be partial, so `current` throws.
            await machine.saveDisk(join(draft, "disk")).finally(() => source.current());
            await writeRecord(join(draft, "snapshot.json"), file);
            await publish(draft, store.path("snapshots", submission));
          })
          .catch((error: unknown) => Promise.reject(refusalFor(`copy sandbox ${id}`, error))),
      );
      return { ...file, id: submission, nativeState: "ready", preserve };
    },
  };
}
