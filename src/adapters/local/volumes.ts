import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import { refused } from "../../contract/results.js";
import type { VolumePort } from "../../contract/session.js";
import { refusalFor } from "./errors.js";
import { volumeFile, writeRecord } from "./records.js";
import { LocalSandbox } from "./sandbox.js";
import { publish, type Store } from "./store.js";
import { storedPort } from "./stored.js";

export function volumePort(store: Store): VolumePort {
  const stored = storedPort(store, "volume", volumeFile);
  return {
    ...stored,

    async create({ submission, name = submission, sizeBytes }) {
      if (sizeBytes !== undefined)
        throw refused(
          "UNSUPPORTED",
          "A local volume is a directory, and has no size. Leave sizeBytes out.",
        );
      const file = { createdAt: new Date().toISOString(), name };
      await store
        .withDraft(async (draft) => {
          await mkdir(join(draft, "data"));
          await writeRecord(join(draft, "volume.json"), file);
          await publish(draft, store.path("volumes", submission));
        })
        .catch((error: unknown) => Promise.reject(refusalFor("create the volume", error)));
      return { ...file, id: submission, nativeState: "ready" };
    },

    async delete(volume, call) {
      const user = (await LocalSandbox.readAll(store)).find(({ mounts }) =>
        mounts?.some(({ volumeId }) => volumeId === volume.id),
      );
      if (user)
        throw refused(
          "CONFLICT",
          `Volume ${volume.id} is mounted in sandbox ${user.id}. Destroy that first.`,
        );
      await stored.delete(volume, call);
    },
  };
}
