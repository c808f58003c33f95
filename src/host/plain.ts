import { once } from "node:events";
import { mkdir, writeFile } from "node:fs/promises";
import { connect } from "node:net";
import { join } from "node:path";
import type { Duplex } from "node:stream";
import type { Variables } from "../contract/values.js";
import { embedded } from "./embedded.generated.js";
import { watchProcess } from "./process.js";
import { isExecutable, SYSTEM_PATH } from "./programs.js";
import { markOf, spawnScript } from "./scripts.js";
import type { Freezing, GuestProcess, Isolator, MachineOptions } from "./types.js";

/** No isolation: a directory, and the processes that inherit its mark. */
export class PlainDirectory implements Isolator {
  readonly home: string;
  readonly env: Variables;
  readonly #tmp: string;
  readonly #bin: string;
  readonly #mark: string;

  constructor({ directory }: MachineOptions) {
    this.home = join(directory, "disk", "home");
    this.#tmp = join(directory, "disk", "tmp");
    this.#bin = join(directory, "bin");
    this.#mark = markOf(directory);
    this.env = {
      HOME: this.home,
      TMPDIR: this.#tmp,
      BEACHSIDE_RECORDS: join(this.#tmp, ".beachside-records"),
      PATH: [process.env.PATH, SYSTEM_PATH, this.#bin].filter(Boolean).join(":"),
      USER: process.env.USER ?? "user",
      LANG: process.platform === "linux" ? "C.UTF-8" : "en_US.UTF-8",
      BEACHSIDE_MACHINE: this.#mark,
    };
  }

  async boot(): Promise<void> {
    for (const path of [this.home, this.#tmp]) await mkdir(path, { recursive: true });
    if (SYSTEM_PATH.split(":").some((path) => isExecutable(join(path, "setsid")))) return;
    await mkdir(this.#bin, { recursive: true });
    await writeFile(join(this.#bin, "setsid"), embedded["setsid.pl"], { mode: 0o755 });
  }

  isAlive(): boolean {
    return true;
  }

  entrance(): readonly string[] {
    return [];
  }

  freezer(name: Freezing, ...args: string[]): Promise<GuestProcess> {
    const call = [name, this.#mark, ...args];
    return watchProcess(spawnScript(call, ["pipe", "pipe", "pipe"], embedded["freeze.sh"]));
  }

  async connect(port: number): Promise<Duplex> {
    const socket = connect({ host: "localhost", port, allowHalfOpen: true, noDelay: true });
    await once(socket, "connect");
    return socket;
  }
}
