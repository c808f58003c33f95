import { randomBytes } from "node:crypto";
import { existsSync } from "node:fs";
import { chmod, mkdir, rm, writeFile } from "node:fs/promises";
import { availableParallelism, totalmem } from "node:os";
import { dirname, join } from "node:path";
import { refused } from "../../contract/results.js";
import type { CreateRequest, SandboxRecord } from "../../contract/session.js";
import { checkNetwork, type Machine, SYSTEM_DIRECTORIES } from "../../host/index.js";
import { literal } from "../../guest/quote.js";
import { writeDeadline } from "./deadline.js";
import { refusalFor } from "./errors.js";
import { DEADLINE } from "./lifetime.js";
import { prepareLock } from "./lock.js";
import { writeRecord } from "./records.js";
import { Entry, HOME, LocalSandbox, RECORDS, SETTINGS } from "./sandbox.js";
import { publish, type Store } from "./store.js";

const RESERVED = [...SYSTEM_DIRECTORIES, "/dev", "/etc", "/proc", "/var/tmp", SETTINGS, RECORDS];
const ATTEMPTS = 5;

const contains = (outer: string, inner: string): boolean => `${inner}/`.startsWith(`${outer}/`);
const overlap = (a: string, b: string): boolean => contains(a, b) || contains(b, a);

export function checkCreate({ region, resources, mounts, allow }: CreateRequest): void {
  if (allow) checkNetwork(allow);
  if (region !== undefined)
    throw refused("UNSUPPORTED", "Local sandboxes have no region. Leave it out.");
  const host = { vcpus: availableParallelism(), memoryMiB: Math.floor(totalmem() / 2 ** 20) };
  if ((resources?.vcpus ?? 0) > host.vcpus || (resources?.memoryMiB ?? 0) > host.memoryMiB) {
    throw refused(
      "UNSUPPORTED",
      `Local sandboxes share the host's ${host.vcpus} CPUs and ${host.memoryMiB} MiB. Ask for no more than that.`,
    );
  }
  for (const mount of mounts) {
    const others = mounts.filter((other) => other !== mount).map(({ path }) => path);
    const clash =
      [...RESERVED, ...others].find((path) => overlap(path, mount.path)) ??
      [HOME, "/tmp"].find((path) => contains(mount.path, path));
    if (clash) {
      throw refused(
        "INVALID_ARGUMENT",
        `Cannot mount a volume at ${mount.path}: it overlaps ${clash}. Choose a path such as /mnt/data.`,
      );
    }
  }
}

/** Writes a new sandbox's files, with its lock already held. Returns the holder's name. */
async function draw(directory: string, request: CreateRequest): Promise<string> {
  const { labels, network, allow, mounts, env, lease, lifetimeSeconds } = request;
  const now = Date.now();
  const envFile = join(directory, Entry.env);
  const exports = Object.entries(env).map(([name, value]) => `export ${name}=${literal(value)}\n`);
  await mkdir(dirname(envFile), { recursive: true });
  await Promise.all([
    writeRecord(join(directory, Entry.record), {
      createdAt: new Date(now).toISOString(),
      labels,
      network: allow ? "blocked" : network,
      allow: allow && [...allow.hosts, ...allow.ranges, ...(allow.internet ? ["internet"] : [])],
      mounts,
    }),
    writeDeadline(join(directory, DEADLINE), lease ?? now + lifetimeSeconds * 1000),
    writeFile(join(directory, Entry.unfinished), ""),
    mkdir(join(directory, Entry.records), { mode: 0o700 }),
    // The guest may be another user. The directories above keep everyone else out.
    exports.length > 0 && writeFile(envFile, exports.join("")).then(() => chmod(envFile, 0o644)),
  ]);
  return prepareLock(join(directory, Entry.lock), "starting");
}

async function bringUp(
  store: Store,
  machine: Machine,
  { snapshot, mounts }: CreateRequest,
): Promise<void> {
  const mustExist = (kind: "snapshot" | "volume", id: string): void => {
    if (!existsSync(store.path(`${kind}s`, id)))
      throw refused("NOT_FOUND", `The ${kind} ${id} has been deleted.`);
  };
  if (snapshot) {
    await machine
      .loadDisk(store.path("snapshots", snapshot.id, "disk"))
      .finally(() => mustExist("snapshot", snapshot.id));
  }
  for (const { volumeId } of mounts) mustExist("volume", volumeId);
  await machine.start();
  await rm(join(machine.directory, Entry.unfinished));
}

/** Of creates that race with one submission, one makes the sandbox and the rest are given it. */
export async function create(store: Store, request: CreateRequest): Promise<SandboxRecord> {
  const { submission } = request;
  const place = store.path("sandboxes", submission);
  const suffix = randomBytes(4).toString("hex");
  const sandbox = new LocalSandbox(store, `${submission}-${suffix}`);
  const claim = async (draft: string): Promise<SandboxRecord | string> => {
    const holder = await draw(join(draft, suffix), request);
    for (let attempt = 0; attempt < ATTEMPTS; attempt += 1) {
      if (await publish(draft, place)) return holder;
      const winner = await LocalSandbox.withSubmission(store, submission)?.read();
      if (winner) return winner;
    }
    throw refused("CONFLICT", `${place} is in the way, and holds no sandbox. Remove it.`);
  };
  try {
    const claimed = await store.withDraft(claim);
    if (typeof claimed !== "string") return claimed;
    await sandbox.holding(claimed, (machine) => bringUp(store, machine, request));
  } catch (error) {
    await sandbox.lifetime.discard();
    throw refusalFor("create the sandbox", error);
  }
  return sandbox.current();
}
