import type * as z from "zod";
import {
  type Call,
  pageOf,
  readJson,
  refused,
  type StoredRecord,
  type VolumePort,
} from "../../adapter.js";
import type { Engine } from "./api.js";
import { isRefusal } from "./errors.js";
import * as wire from "./wire.js";

const NAME = "beachside.name";

function recordOf({ Name, CreatedAt, Labels }: z.output<typeof wire.volume>): StoredRecord {
  const id = Name.slice(wire.nameOf("").length);
  return { id, nativeState: "ready", name: Labels[NAME], createdAt: CreatedAt };
}

export async function readVolume(
  engine: Engine,
  id: string,
  call: Call,
): Promise<StoredRecord | null> {
  if (!wire.SUBMISSION.test(id)) return null;
  const volume = await engine.read(`GET /volumes/${wire.nameOf(id)}`, wire.volume, call);
  return volume?.Labels[wire.KIND] === "volume" ? recordOf(volume) : null;
}

export function volumePort(engine: Engine): VolumePort {
  return {
    get: ({ id }, call) => readVolume(engine, id, call),
    find: (submission, call) => readVolume(engine, submission, call),

    async list(page, call) {
      const reply = await engine.send("GET /volumes", { query: wire.ofKind("volume") }, call);
      return pageOf((readJson(reply, wire.volumes).Volumes ?? []).map(recordOf), page);
    },

    async create({ submission, name = submission, sizeBytes }, call) {
      if (sizeBytes !== undefined)
        throw refused("UNSUPPORTED", "An engine's volume has no size. Leave sizeBytes out.");
      const Labels = { [wire.KIND]: "volume", [NAME]: name };
      const body = { json: { Name: wire.nameOf(submission), Labels } };
      return recordOf(
        readJson(await engine.send("POST /volumes/create", { body }, call), wire.volume),
      );
    },

    async delete({ id }, call) {
      await engine
        .sendIfPresent(`DELETE /volumes/${wire.nameOf(id)}`, {}, call)
        .catch((error: unknown) => {
          if (!isRefusal(error, "CONFLICT")) throw error;
          throw refused("CONFLICT", `Volume ${id} is mounted in a sandbox. Destroy that first.`);
        });
    },
  };
}
