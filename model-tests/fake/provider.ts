// A provider in memory, whose every answer a test can decide. It knows nothing of the charts.
import type { ErrorCode } from "beachside";
import * as z from "zod";
import {
  type AdapterSession,
  bindAdapter,
  type Declaration,
  defineAdapter,
  type Guest,
  pageOf,
  type ProcessStatus,
  refused,
  unconfirmed,
} from "beachside/adapter";

export type Kind = "sandbox" | "snapshot" | "volume" | "image" | "process";

/** Native states have the names that callers see. `gibberish` is one that no adapter knows. */
export interface Entry {
  kind: Kind;
  id: string;
  nativeState: string;
  submission?: string;
  labels: Record<string, string>;
  expiresAt?: string;
  visibility: "private";
}

/** A request that has arrived, and has not been answered. */
export interface Mutation {
  readonly kind: Kind;
  readonly request: string;
  /** Takes effect, at most once, and gives what it is about. */
  apply(): Entry;
  /** Replies. With `showing`, the reply holds the record, as a create's always does. */
  accept(showing?: boolean): void;
  refuse(retryable?: boolean, code?: ErrorCode, retryAfterSeconds?: number): void;
  lose(): void;
}

const same = <State extends string>(...states: State[]) =>
  Object.fromEntries(states.map((state) => [state, state]));
const states = same("creating", "ready", "unavailable", "deleting", "deleted", "failed");

const DECLARES: Declaration = {
  states: {
    ...same("creating", "restoring", "running", "suspending", "paused", "archived"),
    ...same("resuming", "capturing", "deleting", "deleted", "failed"),
  },
  networks: ["blocked"],
  suspension: ["filesystem", "filesystem+memory"],
  expiry: "deleted",
  labels: true,
  env: true,
  processes: true,
  snapshots: { states, preserve: ["filesystem"], from: ["running", "paused", "archived"] },
  volumes: { states, readOnly: true, subpaths: true, atRestore: true, durable: true },
  images: { states, prepared: true, oci: "built" },
};

export class FakeProvider {
  readonly entries = new Map<string, Entry>();
  /** Every mutation that arrived, as `kind.request`. */
  readonly received: string[] = [];
  /** Whether a capture needs its source stopped first, and restarted afterwards. */
  capturesStopped = false;
  onMutation = (mutation: Mutation): void => {
    mutation.apply();
    mutation.accept();
  };
  guestOf = (box: Entry): Guest => this.#guest(box);
  /** Hears of a command for a sandbox that is not running. */
  onStrayCommand = () => {};
  /** Hears of each answer about a resource, and may hold it up. Undefined: there was none. */
  onTell = (_kind: Kind, _entry: Entry | undefined): Promise<void> | void => {};
  /** Hears of a search by submission before it is made, and may hold it up or refuse it. */
  onFind: ((kind: Kind, submission: string) => Promise<void> | undefined) | undefined;

  add(kind: Kind, nativeState: string, more: Partial<Entry> = {}): Entry {
    const id = `${kind}-${this.entries.size + 1}`;
    const entry: Entry = { kind, id, nativeState, labels: {}, visibility: "private", ...more };
    this.entries.set(entry.id, entry);
    return entry;
  }

  live(kind: Kind): Entry[] {
    return [...this.entries.values()].filter((e) => e.kind === kind && e.nativeState !== "deleted");
  }

  reference({ kind, id }: Entry): never {
    const origin = { version: 1, provider: "fake", apiGeneration: "v1", scope: { account: "a" } };
    const stored = kind === "sandbox" ? {} : { ownership: "unknown", facts: {} };
    return { ...origin, kind, id, ...stored } as never;
  }

  adapter(declares: Partial<Declaration> = {}) {
    const definition = defineAdapter({
      name: "fake",
      apiGeneration: "v1",
      declares: { ...DECLARES, ...declares },
      credentials: z.object({}),
      config: z.object({}),
      connect: async () => this.#session(),
    });
    return bindAdapter(definition, {}, {});
  }

  #mutate(kind: Kind, request: string, effect: () => Entry, shows = false): Promise<never> {
    this.received.push(`${kind}.${request}`);
    let entry: Entry | undefined;
    const apply = () => (entry ??= effect());
    return new Promise((resolve, reject) =>
      this.onMutation({
        kind,
        request,
        apply,
        accept: (showing = shows) =>
          resolve((showing ? this.#tell(kind, apply()) : undefined) as never),
        refuse: (retryable, code = "CAPACITY", retryAfterSeconds) =>
          reject(refused(code, "Not now.", { retryable, retryAfterSeconds })),
        lose: () => reject(unconfirmed("The connection dropped.")),
      }),
    );
  }

  #move({ id }: { id: string }, request: string, changes: Partial<Entry>) {
    const entry = this.entries.get(id)!;
    return this.#mutate(entry.kind, request, () => Object.assign(entry, changes));
  }

  #make(kind: Kind, request: string, state: string, more: Partial<Entry>) {
    return this.#mutate(kind, request, () => this.add(kind, state, more), true);
  }

  async #tell(kind: Kind, entry: Entry | undefined) {
    const told = entry && { ...entry };
    await this.onTell(kind, told);
    return told;
  }

  async #read(kind: Kind, matches: (entry: Entry) => boolean) {
    const told = await this.#tell(
      kind,
      [...this.entries.values()].findLast((entry) => entry.kind === kind && matches(entry)),
    );
    return told && told.nativeState !== "deleted" ? told : null;
  }

  #stored(kind: Kind) {
    return {
      get: ({ id }: { id: string }) => this.#read(kind, (entry) => entry.id === id),
      find: (submission: string) => {
        const read = () => this.#read(kind, (entry) => entry.submission === submission);
        return this.onFind?.(kind, submission)?.then(read) ?? read();
      },
      list: async (page: { limit: number }) => pageOf(this.live(kind), page),
      delete: (record: { id: string }) => this.#move(record, "delete", { nativeState: "deleted" }),
    };
  }

  #session(): AdapterSession {
    const { get, find, list } = this.#stored("sandbox");
    return {
      scope: { account: "a" },
      defaults: { network: "blocked", lifetimeSeconds: 3600 },
      sandboxes: {
        get: (id) => get({ id }),
        find,
        list,
        create: ({ submission, labels, snapshot }) =>
          this.#make("sandbox", snapshot ? "restore" : "create", "running", { submission, labels }),
        suspend: (box) => this.#move(box, "suspend", { nativeState: "archived" }),
        resume: (box) => this.#move(box, "resume", { nativeState: "running" }),
        destroy: (box) => this.#move(box, "destroy", { nativeState: "deleted" }),
        renew: (box, seconds) =>
          this.#move(box, "renew", {
            expiresAt: new Date(Date.now() + seconds * 1000).toISOString(),
          }),
        guest: (box) => this.guestOf(this.entries.get(box.id)!),
      },
      snapshots: {
        ...this.#stored("snapshot"),
        plan: () => ({
          preserve: "filesystem",
          stopSource: this.capturesStopped,
          restartSource: true,
        }),
        capture: (_, { submission }) => this.#make("snapshot", "create", "ready", { submission }),
      },
      volumes: {
        ...this.#stored("volume"),
        create: ({ submission }) => this.#make("volume", "create", "ready", { submission }),
      },
      images: {
        ...this.#stored("image"),
        build: ({ submission }) => this.#make("image", "create", "ready", { submission }),
      },
    };
  }

  /** Only the calls that the charts take part in. Its commands do nothing, and succeed. */
  #guest(box: Entry): Guest {
    const status = (entry: Entry | null): ProcessStatus | null => {
      const state = entry?.nativeState as ProcessStatus["state"];
      const exitCode = state === "exited" ? 0 : null;
      return entry && { state, exitCode, signal: null, timedOut: false, start: 0, end: 0 };
    };
    const nothing = new Uint8Array();
    const commands: Partial<Guest["commands"]> = {
      start: async () => {
        if (box.nativeState !== "running") {
          this.onStrayCommand();
          throw refused("UNAVAILABLE", "No agent answers.");
        }
        await this.#move(box, "use", {});
        const output = {
          stdout: nothing,
          stderr: nothing,
          exitCode: 0,
          signal: null,
          truncated: false,
        };
        return { state: "ended", cause: "exit", ...output };
      },
    };
    const processes: Partial<Guest["processes"]> = {
      start: async ({ id }) => status(await this.#make("process", "start", "running", { id }))!,
      status: async ({ id }) => status(await this.#read("process", (entry) => entry.id === id)),
      attach: async () => {},
      release: async () => {},
      control: (id) => this.#move({ id }, "control", {}).then(() => true),
      terminate: (id) =>
        this.#move({ id }, "terminate", {}).then(() => status(this.entries.get(id)!)!),
    };
    // It keeps no claims, so a call whose reply was lost is sent again.
    const claims: Partial<Guest["claims"]> = { observe: async () => null };
    return { commands, processes, claims } as Guest;
  }
}
