import {
  type Call,
  pageOf,
  path,
  readJson,
  refused,
  type StoredRecord,
  type VolumePort,
} from "../../adapter.js";
import type { Api } from "./api.js";
import { replies, type WireVolume } from "./wire.js";

const NAME = /^[\w-]+$/;

function volumeRecord({ volumeID: id, name }: WireVolume): StoredRecord {
  return { id, name, nativeState: "ready" };
}

export function volumePort(api: Api): VolumePort {
  const all = async (call: Call): Promise<StoredRecord[]> =>
    (await api.read({ path: "/volumes" }, replies.volumes, call)).value.map(volumeRecord);

  return {
    async create({ submission, name = "beachside", sizeBytes }, call) {
      if (sizeBytes !== undefined)
        throw refused("UNSUPPORTED", "An E2B volume has no size. Leave sizeBytes out.");
      if (!NAME.test(name))
        throw refused(
          "INVALID_ARGUMENT",
          "On E2B a volume's name is ASCII letters, digits, _ and -.",
        );
      const json = { name: `${name}-${submission}` };
      const reply = await api.send({ method: "POST", path: "/volumes", json }, call);
      return volumeRecord(readJson(reply, replies.volume));
    },

    async find(submission, call) {
      return (await all(call)).find(({ name }) => name?.endsWith(`-${submission}`)) ?? null;
    },

    async get({ id }, call) {
      const wire = NAME.test(id) && (await api.lookUp(path`/volumes/${id}`, replies.volume, call));
      return wire ? volumeRecord(wire) : null;
    },

    list: async (page, call) => pageOf(await all(call), page),

    async delete({ id, name }, call) {
      // E2B would delete it from under the sandboxes that use it.
      for await (const { sandboxID, volumeMounts } of api.eachSandbox({}, call)) {
        if (volumeMounts?.some((mount) => mount.name === name))
          throw refused("CONFLICT", `Volume ${id} is mounted. Destroy sandbox ${sandboxID} first.`);
      }
      await api.send({ method: "DELETE", path: path`/volumes/${id}` }, call);
    },
  };
}
