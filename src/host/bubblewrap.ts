import { once } from "node:events";
import { closeSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import type { Duplex } from "node:stream";
import type { Variables } from "../contract/values.js";
import { embedded } from "./embedded.generated.js";
import { accountFiles, HOSTNAME, ownSettings, storage } from "./guest-view.js";
import { describeProcess, livePid, readIfPresent } from "./identity.js";
import { launchBubblewrap } from "./launch.js";
import { networkCapabilities, networkFiles, plugIn } from "./network.js";
import { enter, errnoError, joinStreams, watchProcess } from "./process.js";
import { locate, SYSTEM_PATH } from "./programs.js";
import { markOf } from "./scripts.js";
import { spawnClean } from "./spawn.js";
import { concealed, hiddenPrograms, systemDirectories, systemSettings } from "./system-view.js";
import type { Freezing, GuestProcess, Isolator, MachineOptions } from "./types.js";
import { becomeGuest } from "./user.js";

export const NAMESPACES = ["--unshare-pid", "--unshare-net", "--unshare-ipc", "--unshare-uts"];

/** One set of namespaces, held by a first process and entered with nsenter. */
export class Bubblewrap implements Isolator {
  readonly home: string;
  readonly env: Variables;
  readonly #options: MachineOptions;
  readonly #initFile: string;
  #nsenter: readonly string[] | undefined;

  constructor(options: MachineOptions) {
    this.#options = options;
    this.#initFile = join(options.directory, "init");
    this.home = options.home ?? "/home/user";
    this.env = { HOME: this.home, PATH: SYSTEM_PATH, USER: basename(this.home), LANG: "C.UTF-8" };
  }

  async boot(): Promise<void> {
    const { directory, mounts = [], hide = [], conceal = [], network = "blocked" } = this.#options;
    const env = { BEACHSIDE_MACHINE: markOf(directory) };
    const descriptors: number[] = [];
    try {
      const args = [
        NAMESPACES,
        ["--hostname", HOSTNAME, "--as-pid-1", "--cap-drop", "ALL"],
        networkCapabilities(network),
        systemDirectories(),
        concealed([directory, ...conceal]),
        hiddenPrograms(hide),
        systemSettings(),
        ownSettings(directory, { ...accountFiles(this.home), ...networkFiles(network) }),
        ["--proc", "/proc", "--dev", "/dev", "--chmod", "1777", "/dev/shm"],
        ["--dir", "/var", "--symlink", "/tmp", "/var/tmp"],
        storage(join(directory, "disk"), this.home, mounts, descriptors),
        ["--remount-ro", "/", "/bin/sh", "-c", embedded["init.sh"]],
      ];
      const onPid = (pid: number): void =>
        writeFileSync(this.#initFile, `${describeProcess(pid)}\n`);
      await launchBubblewrap(args.flat(), { env, descriptors, onPid });
    } finally {
      for (const descriptor of descriptors) closeSync(descriptor);
    }
    if (network !== "blocked") await plugIn(this.#initPid(), env);
  }

  isAlive(): boolean {
    return livePid(readIfPresent(this.#initFile)) !== undefined;
  }

  entrance(): readonly string[] {
    const spaces = ["--user", "--mount", "--pid", "--net", "--ipc", "--uts", "--root", "--wd"];
    this.#nsenter ??= [locate("nsenter"), ...spaces, ...becomeGuest(), "--no-fork"];
    return [...this.#nsenter, `--target=${this.#initPid()}`, "--"];
  }

  /** Runs inside the guest, where /proc lists exactly the guest's processes. */
  freezer(name: Freezing, ...args: string[]): Promise<GuestProcess> {
    const argv = ["/bin/sh", "-c", `${embedded["freeze.sh"]}"$@"`, "sh", name, "", ...args];
    return enter(this.entrance(), argv, "/", this.env);
  }

  /** The relay shares only the guest's network, so no command can see, freeze or end it. */
  async connect(port: number): Promise<Duplex> {
    const network = [locate("nsenter"), "--user", "--net", `--target=${this.#initPid()}`];
    const script = [locate("perl"), "-e", embedded["relay.pl"], String(port)];
    const relay = await watchProcess(spawnClean([...network, ...becomeGuest(), "--", ...script]));
    await once(relay.stdout, "readable");
    if (relay.stdout.read(1) === null) {
      relay.release();
      throw errnoError("ECONNREFUSED", `Nothing in the guest accepts connections on port ${port}.`);
    }
    return joinStreams(relay).once("close", () => relay.kill());
  }

  #initPid(): number {
    const pid = livePid(readIfPresent(this.#initFile));
    if (pid === undefined) throw errnoError("ESRCH", "The guest is stopped.");
    return pid;
  }
}
