// Reads containers as sandboxes. A container can stop itself, but only a client can remove it, so
// every read removes one whose time is up.
import { type Call, readJson, type SandboxRecord } from "../../adapter.js";
import type { Engine } from "./api.js";
import { isRefusal } from "./errors.js";
import { deadlineOf, readStateFile, type StateFile } from "./state.js";
import { release, RETIRED, tagsIn } from "./tags.js";
import * as wire from "./wire.js";

export interface Allocated {
  readonly containerId: string;
  readonly spec: wire.SandboxSpec;
}

export interface DockerSandbox extends SandboxRecord, Allocated {}

export interface Listed {
  readonly id: string;
  readonly spec: wire.SandboxSpec;
  readonly createdAt: number;
}

/** As `docker ps` shows it. */
const idOf = (containerId: string): string => containerId.slice(0, 12);

const specOf = (labels: Record<string, string>): wire.SandboxSpec | undefined =>
  wire.fromJson(wire.sandboxSpec, labels[wire.SPEC]);

export function recordOf(
  known: Allocated & Pick<SandboxRecord, "nativeState" | "createdAt" | "reason">,
  file: StateFile,
): DockerSandbox {
  const { containerId, spec, nativeState, createdAt, reason } = known;
  const { lease, deleteAt } = deadlineOf(file);
  const expiresAt = lease || !deleteAt ? undefined : new Date(deleteAt).toISOString();
  const { labels, mounts } = spec;
  const id = idOf(containerId);
  return {
    id,
    containerId,
    spec,
    nativeState,
    labels,
    mounts,
    createdAt,
    reason,
    lease,
    expiresAt,
  };
}

export async function remove(
  engine: Engine,
  { containerId, spec }: Allocated,
  call: Call,
): Promise<void> {
  const query = { force: true, v: true };
  await engine
    .sendIfPresent(`DELETE /containers/${containerId}`, { query }, call)
    .catch((error: unknown) => {
      // Another client is removing it.
      if (!isRefusal(error, "CONFLICT") || !error.message.includes("in progress")) throw error;
    });
  if (spec.baseId) await release(engine, spec.baseId, call);
}

/** Takes a container's name or id. Null unless it is one of Beachside's, and within its time. */
export async function read(
  engine: Engine,
  name: string,
  call: Call,
): Promise<DockerSandbox | null> {
  const inspect = (which: string): Promise<wire.Container | null> =>
    engine.read(`GET /containers/${which}/json`, wire.container, call);
  const container = await inspect(name);
  const spec = container && specOf(container.Config.Labels);
  // A container from someone's own commit of a sandbox has its labels, but not its name.
  if (!spec || container.Name !== `/${wire.nameOf(spec.submission)}`) return null;

  const { Id: containerId, Created: createdAt, State } = container;
  const reason = State.Error || undefined;
  const known = { containerId, spec, createdAt, reason, nativeState: State.Status };
  const first = { text: spec.deadline, modifiedAt: Date.parse(createdAt) };
  if (["removing", "dead"].includes(State.Status)) return recordOf(known, first);

  const file = await readStateFile(engine, containerId, "deadline", call);
  if (!file && !(await inspect(containerId))) return null;
  // A command removed the deadline file. The first process remembers the deadline, and stops the
  // container on time.
  const keepsOwnTime = !file && State.Status === "running";
  if (!keepsOwnTime && (deadlineOf(file ?? first).deleteAt ?? Infinity) <= Date.now()) {
    await remove(engine, known, call);
    return null;
  }
  if (file) return recordOf(known, file);
  return { ...recordOf(known, first), nativeState: "unfinished", needsSetUp: true };
}

export async function list(engine: Engine, filters: object, call: Call): Promise<Listed[]> {
  const query = { all: true, ...wire.ofKind("sandbox", filters) };
  const reply = await engine.send("GET /containers/json", { query }, call);
  return readJson(reply, wire.containers).flatMap(({ Id, Created, Labels }) => {
    const spec = specOf(Labels);
    return spec ? { id: idOf(Id), spec, createdAt: Created * 1000 } : [];
  });
}

/** Frees retired images, and reads the stopped sandboxes that have outlived their first deadline. */
export async function sweep(engine: Engine, call: Call): Promise<void> {
  const stopped = await list(engine, { status: ["created", "exited", "paused"] }, call);
  for (const { id, spec, createdAt } of stopped) {
    const { deleteAt = Infinity } = deadlineOf({ text: spec.deadline, modifiedAt: createdAt });
    if (deleteAt <= Date.now()) await read(engine, id, call);
  }
  for (const { id } of await tagsIn(engine, RETIRED, call)) await release(engine, id, call);
}
