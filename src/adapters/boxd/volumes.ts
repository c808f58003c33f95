import {
  type Call,
  type Mount,
  pageOf,
  parse,
  refused,
  type StoredRecord,
  type VolumePort,
} from "../../adapter.js";
import { type Connection, nameFor } from "./connection.js";
import { diskSizeSchema } from "./sizes.js";
import { type Disk, diskSchema, disksSchema } from "./wire.js";

interface DiskRecord extends StoredRecord {
  readonly attachedTo: string | undefined;
}

/** What goes before the caller's own name. */
const NAME_PREFIX = /^bs-[0-9a-f]{24}-/;

function toRecord({ id, name, status, sizeBytes, createdAt, attachments }: Disk): DiskRecord {
  return {
    id,
    sizeBytes,
    createdAt,
    name: name.replace(NAME_PREFIX, ""),
    nativeState: status,
    attachedTo: attachments[0]?.machineId,
  };
}

/** boxd has no call that reads one disk. */
async function listDisks({ api }: Connection, call: Call): Promise<Disk[]> {
  const all = await api.read("list disks", disksSchema, call, ({ disks }) => disks.list());
  return all.filter(({ status }) => status !== "destroyed");
}

/** A machine does not show its mounts: only the disks do. */
export async function mountsOf(connection: Connection, id: string, call: Call): Promise<Mount[]> {
  return (await listDisks(connection, call)).flatMap((disk) =>
    disk.attachments
      .filter(({ machineId }) => machineId === id)
      .map(({ mountPath, mountMode }) => ({
        volumeId: disk.id,
        path: mountPath,
        access: mountMode === "ro" ? "read-only" : "read-write",
      })),
  );
}

/** Throws unless every disk is ready, and free for the machine of that name. */
export async function checkMounts(
  connection: Connection,
  mounts: readonly Mount[],
  machineName: string,
  call: Call,
): Promise<void> {
  const ids = new Set(mounts.map(({ volumeId }) => volumeId));
  if (ids.size < mounts.length)
    throw refused("UNSUPPORTED", "boxd attaches a disk at one path only. Mount each volume once.");
  const disks = await listDisks(connection, call);
  for (const id of ids) {
    const disk = disks.find((one) => one.id === id);
    if (!disk) throw refused("NOT_FOUND", `Volume ${id} does not exist.`);
    if (disk.status !== "ready")
      throw refused("UNAVAILABLE", `Volume ${id} is ${disk.status}. Wait until it is ready.`);
    const holder = disk.attachments.find((one) => one.machineName !== machineName);
    if (holder) {
      throw refused(
        "CONFLICT",
        `Volume ${id} is mounted in sandbox ${holder.machineId}, and a boxd disk attaches to one machine at a time, even read-only. Destroy that sandbox first.`,
      );
    }
  }
}

export function volumePort(connection: Connection): VolumePort<DiskRecord> {
  const { api, settings } = connection;

  async function first(matches: (disk: Disk) => boolean, call: Call): Promise<DiskRecord | null> {
    const disk = (await listDisks(connection, call)).find(matches);
    return disk ? toRecord(disk) : null;
  }

  return {
    get: ({ id }, call) => first((disk) => disk.id === id, call),
    find: (submission, call) => first(({ name }) => name.startsWith(nameFor(submission)), call),
    list: async (page, call) => pageOf((await listDisks(connection, call)).map(toRecord), page),

    async create({ submission, name, sizeBytes = settings.diskBytes }, call) {
      const size = parse(diskSizeSchema, sizeBytes, "volume sizeBytes");
      const nativeName = name ? `${nameFor(submission)}-${name}` : nameFor(submission);
      return toRecord(
        await api.read("create a disk", diskSchema, call, ({ disks }) =>
          disks.create(nativeName, size),
        ),
      );
    },

    async delete({ id, attachedTo }, call) {
      if (attachedTo !== undefined) {
        throw refused(
          "CONFLICT",
          `Volume ${id} is mounted in sandbox ${attachedTo}. Destroy that sandbox first.`,
        );
      }
      await api.send(`delete disk ${id}`, call, ({ disks }) => disks.delete(id));
    },
  };
}
