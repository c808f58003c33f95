// State that must change, or stay out of a commit, cannot be a label or a variable. It is kept in
// files in an anonymous volume, which the engine can read even while the container is stopped.
import { unpackTar } from "modern-tar";
import { type Call, type Lease, unconfirmed } from "../../adapter.js";
import type { Engine } from "./api.js";

export const STATE = "/var/lib/beachside";

export interface StateFile {
  readonly text: string;
  readonly modifiedAt: number;
}

/** Null when the file or the container is missing. */
export async function readStateFile(
  engine: Engine,
  containerId: string,
  name: "deadline" | "env",
  call: Call,
): Promise<StateFile | null> {
  const query = { path: `${STATE}/${name}` };
  const route = `GET /containers/${containerId}/archive`;
  const reply = await engine.sendIfPresent(route, { query }, call);
  if (!reply) return null;
  const [entry] = await unpackTar(reply.body, { strict: true }).catch(() => []);
  if (!entry?.header.mtime) throw unconfirmed(`The reply to ${reply.what} was not an archive.`);
  return { text: Buffer.from(entry.data ?? []).toString(), modifiedAt: +entry.header.mtime };
}

/** A time in milliseconds since 1970, or a lease that counts from the file's modification time. */
export const deadlineLine = (end: number | Lease): string =>
  typeof end === "number" ? String(end) : `lease ${end.idleSeconds} ${end.keepSeconds}`;

/** A file that a command has spoilt gives no deadline, rather than a wrong one. */
export function deadlineOf({ text, modifiedAt }: StateFile): { deleteAt?: number; lease?: Lease } {
  const [, time, idle, keep] = /^(?:(\d{13})|lease (\d+) (\d+))(?:\n|$)/.exec(text) ?? [];
  if (!idle) return time ? { deleteAt: Number(time) } : {};
  const lease = { idleSeconds: Number(idle), keepSeconds: Number(keep) };
  return { lease, deleteAt: modifiedAt + lease.keepSeconds * 1000 };
}
