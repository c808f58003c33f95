import type { ChildProcess } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { appendFile, mkdir, rm, writeFile } from "node:fs/promises";
import type { Socket } from "node:net";
import { join, posix, resolve } from "node:path";
import type { Duplex } from "node:stream";
import PQueue from "p-queue";
import { copyDisk } from "./disk.js";
import { readIfPresent } from "./identity.js";
import { isolatorFor } from "./isolations.js";
import { collect, enter, errnoError, errorOfComplaint, joinStreams } from "./process.js";
import { markOf, removeTree, runScript, spawnScript } from "./scripts.js";
import type {
  GuestProcess,
  GuestStream,
  Isolator,
  MachineOptions,
  MachineStatus,
  OpenOptions,
  RunOptions,
  RunResult,
  SpawnOptions,
  WriteOptions,
} from "./types.js";

/**
 * A guest in a directory. Making one does no IO, and all its state is in the directory, so another
 * process can take it up. Errors carry an errno name as `code`: `ESRCH` if it is not running.
 */
export class Machine {
  readonly directory: string;
  /** The home as the guest sees it. */
  readonly home: string;
  readonly #options: MachineOptions;
  readonly #isolator: Isolator;
  readonly #changes = new PQueue({ concurrency: 1 });
  #tether: ChildProcess | undefined;
  #removed = false;

  constructor(options: MachineOptions) {
    this.directory = resolve(options.directory);
    this.#options = { ...options, directory: this.directory };
    this.#isolator = isolatorFor(this.#options);
    this.home = this.#isolator.home;
  }

  status(): MachineStatus {
    if (!existsSync(this.#path("booted")) || !this.#isolator.isAlive()) return "stopped";
    return existsSync(this.#path("frozen")) ? "frozen" : "running";
  }

  /** Does nothing unless it is stopped. */
  start(): Promise<void> {
    return this.#changes.add(() => this.#boot());
  }

  /** Runs `argv` as the guest's user. A program that is missing exits with 127. */
  async spawn(
    argv: readonly string[],
    { cwd = ".", env }: SpawnOptions = {},
  ): Promise<GuestProcess> {
    await this.#untilRunning();
    const variables = { ...this.#isolator.env, ...this.#options.env, ...env };
    const directory = posix.resolve(this.home, cwd);
    const program = await enter(this.#isolator.entrance(), argv, directory, variables);
    // A stop that began meanwhile may have finished looking for processes.
    if (!existsSync(this.#path("booted"))) program.kill();
    return program;
  }

  /** Runs a shell script, which no command line shows, and joins its input and output. */
  async open(script: string, options: OpenOptions = {}): Promise<GuestStream> {
    const argv = ["/bin/sh", "-c", 'eval "unset BEACHSIDE_SCRIPT; $BEACHSIDE_SCRIPT"'];
    const env = { ...options.env, BEACHSIDE_SCRIPT: script };
    const isClosed = (): boolean => !!options.closesWhenFrozen && existsSync(this.#path("frozen"));
    return joinStreams(await this.spawn(argv, { ...options, env }), isClosed);
  }

  /** Like `spawn`, and gathers the output. A background child that holds a stream holds this up. */
  async run(argv: readonly string[], options: RunOptions = {}): Promise<RunResult> {
    return collect(await this.spawn(argv, options), options);
  }

  /** Reads as the guest's user, inside the guest. A relative path starts at the home. */
  readFile(path: string, options: Pick<RunOptions, "signal" | "maxBytes"> = {}): Promise<Buffer> {
    return this.#fileCall('exec cat <"$1"', path, options);
  }

  /** Overwrites in place, as the guest's user. */
  async writeFile(
    path: string,
    bytes: Uint8Array | string,
    { parents, secret, signal }: WriteOptions = {},
  ): Promise<void> {
    const steps = [parents && 'mkdir -p "${1%/*}/"', secret && "umask 077", 'exec cat >"$1"'];
    await this.#fileCall(steps.filter(Boolean).join(" && "), path, { stdin: bytes, signal });
  }

  /** Connects to a port on the guest's loopback, or rejects with `ECONNREFUSED`. */
  async connect(port: number): Promise<Duplex> {
    await this.#untilRunning();
    return this.#isolator.connect(port);
  }

  /** Halts every process where it is. Does nothing unless it is running. */
  freeze(): Promise<void> {
    return this.#changes.add(() => this.#freeze());
  }

  thaw(): Promise<void> {
    return this.#changes.add(() => this.#thaw());
  }

  /** Ends every process and keeps the disk, which is the home and `/tmp`. */
  stop(): Promise<void> {
    return this.#changes.add(() => this.#halt());
  }

  /** Copies the disk, without mounts, to a directory. A running guest is frozen meanwhile. */
  saveDisk(destination: string): Promise<void> {
    return this.#changes.add(async () => {
      await mkdir(this.#path("disk"), { recursive: true });
      // The freezer thaws the guest when its input ends, so also when this process is killed.
      const holder = this.status() === "running" && (await this.#isolator.freezer("hold"));
      try {
        if (holder) await once(holder.stdout, "readable");
        await copyDisk(this.#path("disk"), destination, this.#options.isolation);
      } finally {
        if (holder) await collect(holder);
      }
    });
  }

  /** Stops the guest, and replaces its disk with a copy of one that `saveDisk` made. */
  loadDisk(source: string): Promise<void> {
    return this.#changes.add(async () => {
      await this.#halt();
      if (existsSync(this.#path("disk"))) await removeTree(this.#path("disk"));
      await copyDisk(source, this.#path("disk"), this.#options.isolation);
    });
  }

  /** Stops it for good and deletes its directory. */
  remove(): Promise<void> {
    return this.#changes.add(async () => {
      this.#removed = true;
      await this.#halt();
      if (existsSync(this.directory)) await removeTree(this.directory);
    });
  }

  #path(name: string): string {
    return join(this.directory, name);
  }

  async #untilRunning(): Promise<void> {
    await (this.#options.detached ? this.#changes.onIdle() : this.start());
    const status = this.status();
    if (status !== "running") throw errnoError("ESRCH", `The guest is ${status}.`);
  }

  async #boot(): Promise<void> {
    if (this.#removed) throw errnoError("ESRCH", "The guest has been removed.");
    if (this.status() !== "stopped") return;
    await this.#halt();
    await mkdir(this.directory, { recursive: true, mode: 0o700 });
    if (!this.#options.detached) this.#tie();
    try {
      await this.#isolator.boot();
      await writeFile(this.#path("booted"), "");
    } catch (error) {
      await this.#halt();
      throw error;
    }
  }

  #tie(): void {
    const call = ["tether", markOf(this.directory), this.directory];
    this.#tether = spawnScript(call, ["pipe", "ignore", "ignore"]).on("error", () => {});
    this.#tether.unref();
    (this.#tether.stdin?.on("error", () => {}) as Partial<Socket> | undefined)?.unref?.();
  }

  async #halt(): Promise<void> {
    if (["booted", "init"].some((name) => existsSync(this.#path(name))) || this.#tether)
      await runScript(["stop", markOf(this.directory), this.directory]);
    this.#tether?.kill("SIGKILL");
    this.#tether = undefined;
  }

  async #freeze(): Promise<void> {
    if (this.status() !== "running") return;
    await writeFile(this.#path("frozen"), "");
    const { stdout: spared } = await collect(await this.#isolator.freezer("freeze"));
    // Without the list, as on a full disk, a thaw also restarts what the guest had stopped itself.
    await appendFile(this.#path("frozen"), spared).catch(() => {});
  }

  async #thaw(): Promise<void> {
    if (this.status() !== "frozen") return;
    const spared = readIfPresent(this.#path("frozen"))?.trim() ?? "";
    await collect(await this.#isolator.freezer("thaw", spared));
    await rm(this.#path("frozen"), { force: true });
  }

  async #fileCall(script: string, path: string, options: RunOptions): Promise<Buffer> {
    const argv = ["/bin/sh", "-c", script, "sh", posix.resolve(this.home, path)];
    const env = { PATH: this.#isolator.env.PATH ?? "", LC_ALL: "C" };
    const { exitCode, stdout, stderr } = await this.run(argv, { ...options, cwd: "/", env });
    if (exitCode === 0) return stdout;
    throw errorOfComplaint(stderr.toString().trim());
  }
}
