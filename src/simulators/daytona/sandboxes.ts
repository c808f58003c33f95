import { EventEmitter } from "eventemitter3";
import { Refusal } from "../kit/http.js";
import type { Account } from "./account.js";
import type { SandboxRecord, SandboxState } from "./records.js";
import { PROXY_MEMORY_MS, Sandbox } from "./sandbox.js";

export type ListItem = Omit<SandboxRecord, "env" | "volumes" | "buildInfo">;

const ERRORED_ROW_MS = 7 * 86_400_000;

interface Events {
  created: [sandbox: Sandbox];
  moved: [sandbox: Sandbox, previous: SandboxState];
}

/** The organization's sandboxes: the database, and the search index that trails it. */
export class Sandboxes extends EventEmitter<Events> {
  readonly live = new Map<string, Sandbox>();
  readonly index = new Map<string, ListItem>();
  /** Ids of deleted sandboxes that the proxy's cache still lists as the organization's. */
  readonly rememberedByProxy = new Set<string>();
  readonly #account: Account;
  readonly #names = new Map<string, Sandbox>();

  constructor(account: Account) {
    super();
    this.#account = account;
  }

  add(parts: Pick<Sandbox, "record" | "machine" | "env">): Sandbox {
    const { id, name } = parts.record;
    const sandbox = new Sandbox(this.#account, parts, (_, previous) => {
      // Deleting renames it, which frees the name at once.
      const isDeleted = sandbox.record.desiredState === "destroyed";
      if (isDeleted && this.#names.get(name) === sandbox) this.#names.delete(name);
      this.#changed(sandbox, previous);
    });
    this.live.set(id, sandbox);
    this.#names.set(name, sandbox);
    this.emit("created", sandbox);
    return sandbox;
  }

  hasName(name: string): boolean {
    return this.#names.has(name);
  }

  /** A deletion that failed reads as gone. */
  get(idOrName = ""): Sandbox {
    const sandbox = this.live.get(idOrName) ?? this.#names.get(idOrName);
    if (sandbox && !(sandbox.hasFailed && sandbox.record.desiredState === "destroyed")) {
      return sandbox;
    }
    throw new Refusal(404, `Sandbox with ID or name ${idOrName} not found`);
  }

  /** Deleting a failed sandbox tears nothing down, and leaves the row of a failed deletion. */
  hide(sandbox: Sandbox): void {
    const { kit } = this.#account;
    this.live.delete(sandbox.record.id);
    sandbox.update({ desiredState: "destroyed" });
    kit.clock.run(() => kit.guests.remove(sandbox.machine));
  }

  /** Refuses unless one more sandbox may run. */
  checkQuota(): void {
    const { maxSandboxes } = this.#account.switches;
    if (maxSandboxes === undefined) return;
    const running = [...this.live.values()].filter(
      ({ record, hasFailed }) => record.desiredState === "started" && !hasFailed,
    );
    if (running.length >= maxSandboxes) {
      throw new Refusal(400, `Total CPU limit exceeded. Maximum allowed: ${maxSandboxes}.`);
    }
  }

  /** The record as a reply shows it now, to a client that reached the API at `origin`. */
  show<Shown extends ListItem>(record: Shown, origin: string): Shown & { toolboxProxyUrl: string } {
    const toolboxProxyUrl = this.#account.switches.toolboxProxyUrl ?? `${origin}/toolbox`;
    return { ...record, toolboxProxyUrl };
  }

  #changed(sandbox: Sandbox, previous: SandboxState): void {
    const { kit, switches } = this.#account;
    const { env: _env, volumes: _volumes, buildInfo: _buildInfo, ...item } = sandbox.record;
    const isGone = item.state === "destroyed";
    const reindex = (): void => {
      if (isGone) this.index.delete(item.id);
      else this.index.set(item.id, item);
    };
    if (switches.listLagMs === 0) reindex();
    else kit.clock.after(switches.listLagMs, reindex);

    if (sandbox.hasFailed && item.desiredState === "destroyed") {
      kit.clock.after(ERRORED_ROW_MS, () => void this.index.delete(item.id));
    }
    if (isGone) {
      this.live.delete(item.id);
      const remembered = sandbox.lastProxiedAt + PROXY_MEMORY_MS - kit.clock.now();
      if (remembered > 0) {
        this.rememberedByProxy.add(item.id);
        kit.clock.after(remembered, () => void this.rememberedByProxy.delete(item.id));
      }
    }
    if (item.state !== previous) this.emit("moved", sandbox, previous);
  }
}
