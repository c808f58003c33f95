import type { BeachsideClient } from "../../api/client/client.js";
import type { CreateInput } from "../../api/sandbox/create.js";
import type { SandboxHandle } from "../../api/sandbox/handle.js";
import { BeachsideError } from "../../contract/errors.js";
import { THROW_AWAY } from "../../contract/lifetimes.js";

/** A model in a loop must not be able to run up a bill without end. */
export const MOST_SANDBOXES = 16;

/** The sandboxes that one server made. No other can be reached through it. */
export class OwnSandboxes {
  readonly #client: BeachsideClient;
  readonly #input: CreateInput;
  readonly #key: string | undefined;
  readonly #boxes = new Map<string, SandboxHandle>();
  readonly #creating = new Set<Promise<unknown>>();

  constructor(client: BeachsideClient, input: CreateInput, key?: string) {
    this.#client = client;
    this.#key = key;
    const lifecycle = { ...THROW_AWAY, ...input.lifecycle, keepAlive: true };
    this.#input = key === undefined ? { ...input, lifecycle } : input;
  }

  /** There is one sandbox, which outlives the server. */
  get isKept(): boolean {
    return this.#key !== undefined;
  }

  list(): SandboxHandle[] {
    return [...this.#boxes.values()].filter(({ state }) => state !== "deleted");
  }

  async get(id: string): Promise<SandboxHandle> {
    // It may have been suspended since the last call, or be known from before a restart.
    if (this.isKept) await this.create();
    const box = this.#boxes.get(id.trim());
    if (box) return box;
    throw new BeachsideError(
      "NOT_FOUND",
      "This server has no sandbox with that id. Call list_sandboxes, or create_sandbox.",
      { effect: "none" },
    );
  }

  /** Not abortable: a sandbox has to appear before it can be destroyed. */
  async create(): Promise<SandboxHandle> {
    if (this.#key !== undefined) {
      const box = await this.#client.sandboxes.getOrCreate(this.#key, this.#input);
      this.#boxes.clear();
      return this.#keep(box);
    }
    if (this.list().length + this.#creating.size >= MOST_SANDBOXES) {
      throw new BeachsideError(
        "CAPACITY",
        `This server already has ${MOST_SANDBOXES} sandboxes. Reuse one, or destroy one first.`,
        { effect: "none" },
      );
    }
    const creating = this.#create();
    this.#creating.add(creating);
    return creating.finally(() => this.#creating.delete(creating));
  }

  async destroy(id: string): Promise<void> {
    const box = await this.get(id);
    await box.destroy();
    this.#boxes.delete(box.id);
  }

  /** Also destroys those still being created, and carries on after a failure. */
  async destroyAll(): Promise<void> {
    if (this.isKept) return;
    await Promise.allSettled(this.#creating);
    const failures: string[] = [];
    await Promise.all(
      this.list().map(({ id }) =>
        this.destroy(id).catch(({ message }: Error) =>
          failures.push(`Sandbox ${id} was not destroyed, and stays until it expires. ${message}`),
        ),
      ),
    );
    if (failures.length > 0) throw new Error(failures.join(" "));
  }

  async #create(): Promise<SandboxHandle> {
    const { sandboxes } = this.#client;
    try {
      return this.#keep(await sandboxes.create(this.#input));
    } catch (error) {
      const halfMade = error instanceof BeachsideError && error.outcome?.sandbox;
      if (halfMade) {
        // If this fails too, the first error is still the one to report.
        await sandboxes
          .get(halfMade)
          .then((box) => this.destroy(this.#keep(box).id))
          .catch(() => undefined);
      }
      throw error;
    }
  }

  #keep(box: SandboxHandle): SandboxHandle {
    this.#boxes.set(box.id, box);
    return box;
  }
}
