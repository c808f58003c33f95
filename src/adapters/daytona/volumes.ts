import {
  type Call,
  pageOf,
  path,
  readJson,
  refused,
  type StoredRecord,
  type VolumePort,
} from "../../adapter.js";
import { type Api, isId } from "./api.js";
import { stateFailure } from "./errors.js";
import { replies, type WireVolume } from "./wire.js";

function volumeRecord({ id, name, state, createdAt, errorReason }: WireVolume): StoredRecord {
  return {
    id,
    name,
    nativeState: state,
    createdAt: createdAt ?? undefined,
    reason: errorReason ?? undefined,
  };
}

export function volumePort(api: Api): VolumePort {
  const all = async (call: Call): Promise<StoredRecord[]> =>
    (await api.read("/volumes", replies.volumes, call)).map(volumeRecord);

  return {
    async create({ submission, name = "beachside", sizeBytes }, call) {
      if (sizeBytes !== undefined) {
        const message = "A Daytona volume is object storage and has no size. Leave sizeBytes out.";
        throw refused("UNSUPPORTED", message);
      }
      const json = { name: `${name}-${submission}` };
      const reply = await api.send({ method: "POST", path: "/volumes", json }, call);
      return volumeRecord(readJson(reply, replies.volume));
    },

    async find(submission, call) {
      return (await all(call)).find(({ name }) => name?.endsWith(`-${submission}`)) ?? null;
    },

    // Daytona goes on answering for a volume that it has deleted.
    async get({ id }, call) {
      const native = isId(id) && (await api.lookUp(path`/volumes/${id}`, replies.volume, call));
      return native && native.state !== "deleted" ? volumeRecord(native) : null;
    },

    list: async (page, call) => pageOf(await all(call), page),

    async delete({ id }, call) {
      await api.send(
        { method: "DELETE", path: path`/volumes/${id}`, classify: stateFailure },
        call,
      );
    },
  };
}
