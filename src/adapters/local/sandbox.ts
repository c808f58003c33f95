import { existsSync } from "node:fs";
import { join } from "node:path";
import { refused } from "../../contract/results.js";
import type { SandboxRecord } from "../../contract/session.js";
import { Machine } from "../../host/index.js";
import { DEADLINE, Lifetime } from "./lifetime.js";
import { acquire, type Activity, activityOf, prepareLock, release } from "./lock.js";
import { Damage, readRecord, type SandboxFile, sandboxFile } from "./records.js";
import { entriesOf, type Store } from "./store.js";

export const HOME = "/home/user";
/** Mounted from outside the guest's disk, so that snapshots hold no variables. */
export const SETTINGS = "/run/beachside";
/** The guest runtime's claims and logs. Also outside the guest's disk, but writable. */
export const RECORDS = "/var/lib/beachside";

/** What a sandbox's directory holds, beside its machine's own files. */
export const Entry = {
  record: "sandbox.json",
  lock: "lock",
  /** There until the create has finished. */
  unfinished: "unfinished",
  env: `${SETTINGS}/env`,
  records: "records",
} as const;

const ID = /^[0-9a-f]{24}-[0-9a-f]{8}$/;

/**
 * A sandbox's directory, `sandboxes/<submission>/<suffix>`. The submission lets only one create win
 * an idempotency key. The suffix keeps an old reference from reaching a later sandbox with that
 * key.
 */
export class LocalSandbox {
  readonly id: string;
  readonly directory: string;
  readonly lock: string;
  readonly lifetime: Lifetime;
  readonly #store: Store;

  static withId(store: Store, id: string): LocalSandbox | undefined {
    return ID.test(id) ? new LocalSandbox(store, id) : undefined;
  }

  static withSubmission(store: Store, submission: string): LocalSandbox | undefined {
    const ids = entriesOf(store.path("sandboxes", submission)).map(
      (suffix) => `${submission}-${suffix}`,
    );
    return LocalSandbox.withId(store, ids.find((id) => ID.test(id)) ?? "");
  }

  static async readAll(store: Store): Promise<SandboxRecord[]> {
    const records: SandboxRecord[] = [];
    for (const submission of store.submissions("sandboxes")) {
      const record = await LocalSandbox.withSubmission(store, submission)?.read();
      if (record) records.push(record);
    }
    return records;
  }

  constructor(store: Store, id: string) {
    this.id = id;
    this.directory = store.path("sandboxes", ...id.split("-"));
    this.lock = join(this.directory, Entry.lock);
    this.lifetime = new Lifetime(store, this.directory);
    this.#store = store;
  }

  /** Without `file`, the machine can do anything but start. */
  machine(file?: SandboxFile): Machine {
    const volumes = (file?.mounts ?? []).map(({ volumeId, path, subpath, access }) => ({
      source: this.#store.path("volumes", volumeId, "data"),
      subpath,
      path,
      readOnly: access === "read-only",
    }));
    const settings = { source: join(this.directory, SETTINGS), path: SETTINGS, readOnly: true };
    const records = { source: join(this.directory, Entry.records), path: RECORDS };
    return new Machine({
      directory: this.directory,
      isolation: this.#store.isolation,
      home: HOME,
      network: file?.allow ?? file?.network,
      mounts: [settings, ...(existsSync(records.source) ? [records] : []), ...volumes],
      conceal: [this.#store.root],
      detached: true,
    });
  }

  /**
   * The path in the guest. Undefined for a sandbox made by release 0.1, which has no such mount.
   */
  recordsDirectory(): string | undefined {
    const onHost = join(this.directory, Entry.records);
    if (!existsSync(onHost)) return undefined;
    return this.#store.isolation === "none" ? onHost : RECORDS;
  }

  /**
   * Null when the sandbox is gone. Deletes it if it has expired, or if its create was abandoned.
   */
  async read(): Promise<SandboxRecord | null> {
    const { id } = this;
    const file = this.#file();
    const deadline = this.lifetime.deadline();
    const hasLapsed = !(deadline instanceof Damage) && deadline.stopAt <= Date.now();
    if (hasLapsed && this.machine().status() === "running") await this.lifetime.stopUnused();
    const activity = activityOf(this.lock);
    const status = this.machine().status();
    const abandoned = !activity && existsSync(join(this.directory, Entry.unfinished));
    // Checks the lock again, because a change that began meanwhile makes `status` unreliable.
    const nativeState = activity ?? activityOf(this.lock) ?? status;
    if (!existsSync(this.directory)) return null;

    if (file instanceof Damage)
      return { id, nativeState: "damaged", labels: {}, reason: file.reason };
    const { labels, createdAt, mounts } = file;
    const known = { id, labels, createdAt, mounts };
    if (deadline instanceof Damage)
      return { ...known, nativeState: "damaged", reason: deadline.reason };
    const { lease, deleteAt } = deadline;
    const end = lease ? { lease } : { expiresAt: new Date(deleteAt).toISOString() };
    if (deleteAt > Date.now() && !abandoned) return { ...known, nativeState, ...end };
    await this.lifetime.discard();
    return null;
  }

  /** Throws `NOT_FOUND` where `read` gives null. */
  async current(): Promise<SandboxRecord> {
    const record = await this.read();
    if (!record) throw refused("NOT_FOUND", `Sandbox ${this.id} no longer exists.`);
    return record;
  }

  /** Changes the machine while no other client does. */
  async change(
    activity: Activity,
    signal: AbortSignal,
    work: (machine: Machine) => Promise<void>,
  ): Promise<void> {
    const holder = await this.#store
      .withDraft(async (draft) => {
        const name = await prepareLock(draft, activity);
        await acquire(draft, this.lock, signal);
        return name;
      })
      .catch(async (error: unknown) => {
        await this.current();
        throw error;
      });
    await this.holding(holder, work);
  }

  /** Runs `work` under a lock that is already held, and then lets go of it. */
  async holding(holder: string, work: (machine: Machine) => Promise<void>): Promise<void> {
    try {
      const file = this.#file();
      if (file instanceof Damage) throw refused("UNAVAILABLE", file.reason);
      await this.lifetime.noteUse();
      await this.lifetime.watch();
      await work(this.machine(file));
    } finally {
      await release(this.lock, holder);
      // Expiry takes no lock, so `work` may have recreated files of a sandbox that expired
      // meanwhile.
      if (!existsSync(join(this.directory, DEADLINE))) await this.lifetime.discard();
    }
  }

  #file(): SandboxFile | Damage {
    return readRecord(join(this.directory, Entry.record), sandboxFile);
  }
}
