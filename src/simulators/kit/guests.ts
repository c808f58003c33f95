import { mkdtemp } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import PQueue from "p-queue";
import { Advice } from "../../contract/advice.js";
import { UnsupportedFeatureError } from "../../contract/errors.js";
import { checkIsolation, Machine, type MachineOptions, removeTree } from "../../host/index.js";
import type { KitSettings } from "./options.js";

/** Each removal of a used guest starts a shell, so a fleet's are spread out. */
const REMOVALS_AT_ONCE = 8;

/** A simulator's guests and stored disks, all under one temporary directory. */
export class Guests {
  readonly #root: string;
  readonly #settings: KitSettings;
  readonly #machines = new Set<Machine>();
  readonly #removals = new PQueue({ concurrency: REMOVALS_AT_ONCE });
  #paths = 0;

  private constructor(root: string, settings: KitSettings) {
    this.#root = root;
    this.#settings = settings;
  }

  static async open(settings: KitSettings): Promise<Guests> {
    await checkIsolation(settings.guests).catch((error: Error) => {
      throw new UnsupportedFeatureError(
        error.message.replace(`${Advice.useDocker}, `, "").replace("isolation:", "guests:"),
      );
    });
    return new Guests(await mkdtemp(join(tmpdir(), "beachside-simulator-")), settings);
  }

  /**
   * Costs nothing until it is first used. Any use starts it, also after `stop()`, so check the
   * sandbox's state first. It has no network.
   */
  create(options: Pick<MachineOptions, "home" | "env" | "mounts">): Machine {
    const { guests: isolation, hidePrograms: hide } = this.#settings;
    const machine = new Machine({ ...options, directory: this.newPath(), isolation, hide });
    this.#machines.add(machine);
    return machine;
  }

  async remove(machine: Machine): Promise<void> {
    await this.#removals.add(() => machine.remove());
    this.#machines.delete(machine);
  }

  /** An unused path, for a snapshot's disk or a volume. Whoever first writes there makes it. */
  newPath(): string {
    return join(this.#root, String(this.#paths++));
  }

  async removePath(path: string): Promise<void> {
    await this.#removals.add(() => removeTree(path));
  }

  async close(): Promise<void> {
    await Promise.all(Array.from(this.#machines, (machine) => this.remove(machine)));
    await this.#removals.onIdle();
    await removeTree(this.#root);
  }
}
