import { randomUUID } from "node:crypto";
import type { Capabilities, Feature } from "../api/capabilities.js";
import type { BeachsideClient } from "../api/client/client.js";
import { Beachside } from "../api/client/connect.js";
import type { ConnectOptions } from "../api/client/connect.js";
import type { CreateInput } from "../api/sandbox/create.js";
import type { SandboxHandle } from "../api/sandbox/handle.js";
import type { BoundAdapter } from "../contract/adapter.js";
import { BeachsideError, type Outcome } from "../contract/errors.js";
import type { Labels } from "../contract/values.js";

/** How a suite reaches the adapter under test. */
export interface SuiteOptions {
  /** The title of the tests. */
  readonly name: string;
  /** Called for each new client. All must reach the same account. */
  readonly connect: () => BoundAdapter | Promise<BoundAdapter>;
  /** For each client. */
  readonly options?: ConnectOptions | undefined;
  /** An OCI reference to build, where the adapter builds images. Default `python:3.12-slim`. */
  readonly ociImage?: string | undefined;
  /** The port to serve a preview on, where the adapter routes only some. Default: a random one. */
  readonly previewPort?: number | undefined;
  /** What the adapter offers, but not on this connection's image. Each must be cleanly refused. */
  readonly without?: readonly Feature[] | undefined;
  /** Checks only commands, files and processes, as for a second image or transport. */
  readonly guestOnly?: boolean | undefined;
  /** For each test. Default 600, and 3,600 in `modelSuite`, where one test takes many paths. */
  readonly timeoutSeconds?: number | undefined;
}

export function suiteOptions(given: BoundAdapter | SuiteOptions): SuiteOptions {
  return "adapter" in given ? { name: given.adapter.name, connect: () => given } : given;
}

/** Long enough for a run, and short enough that a killed run costs little. */
const LIFETIME_SECONDS = 1800;

/** The clients and resources of one run of a suite. It removes all that it made, whatever failed. */
export class Rig {
  readonly client: BeachsideClient;
  readonly offers: Capabilities;
  readonly settings: SuiteOptions;
  /** On every sandbox of this run, where the adapter keeps labels. */
  readonly labels: Labels;
  readonly #clients: BeachsideClient[];
  readonly #made: Outcome[] = [];
  #shared: Promise<SandboxHandle> | undefined;

  static async open(settings: SuiteOptions): Promise<Rig> {
    const client = await Beachside.connect(await settings.connect(), settings.options);
    return new Rig(settings, client, await client.capabilities());
  }

  private constructor(settings: SuiteOptions, client: BeachsideClient, offers: Capabilities) {
    this.settings = settings;
    this.client = client;
    this.offers = offers;
    this.labels = offers.supports.labels ? { "beachside-suite": randomUUID() } : {};
    this.#clients = [client];
  }

  /** A client that shares nothing with the first but the account, as another process would. */
  async otherClient(wrap = (setup: BoundAdapter) => setup): Promise<BeachsideClient> {
    const { connect, options } = this.settings;
    const client = await Beachside.connect(wrap(await connect()), options);
    this.#clients.push(client);
    return client;
  }

  get ociImage(): string {
    return this.settings.ociImage ?? "python:3.12-slim";
  }

  /** The input, with this run's labels and a short lifetime. */
  input(given: CreateInput = {}): CreateInput {
    const labels = { ...this.labels, ...given.labels };
    return { lifecycle: { lifetimeSeconds: LIFETIME_SECONDS }, ...given, labels };
  }

  create(input?: CreateInput): Promise<SandboxHandle> {
    return this.own(this.client.sandboxes.create(this.input(input)));
  }

  /**
   * One running sandbox, shared by the tests that do not change its state. Each gets its own
   * directory.
   */
  async workplace(): Promise<{ box: SandboxHandle; dir: string }> {
    const box = await (this.#shared ??= this.create());
    const dir = `suite-${randomUUID()}`;
    await box.exec(["mkdir", dir]);
    return { box, dir };
  }

  /** Notes what a call makes, or leaves behind when it fails, to be removed at the end. */
  async own<Made extends Owned | { snapshot: Owned }>(making: Promise<Made>): Promise<Made> {
    try {
      const made = await making;
      const { reference } = "reference" in made ? made : made.snapshot;
      this.#made.push({ [reference.kind]: reference });
      return made;
    } catch (error) {
      if (error instanceof BeachsideError && error.outcome) this.#made.push(error.outcome);
      throw error;
    }
  }

  /** Frees what tests have finished with, since accounts cap how much may exist at once. */
  async release(...boxes: readonly SandboxHandle[]): Promise<void> {
    await Promise.all(boxes.map((box) => box.destroy({ storage: "allow-unconfirmed" })));
  }

  async [Symbol.asyncDispose](): Promise<void> {
    const { sandboxes, snapshots, volumes, images } = this.client;
    const storage = "allow-unconfirmed";
    const failures: unknown[] = [];
    const attempt = (work: Promise<unknown> | undefined): Promise<unknown> | undefined =>
      work?.catch((error: BeachsideError) => error.code === "NOT_FOUND" || failures.push(error));
    const each = (remove: (made: Outcome) => Promise<unknown> | undefined): Promise<unknown> =>
      Promise.all(this.#made.map(async (made) => attempt(remove(made))));

    await each(
      ({ sandbox }) => sandbox && sandboxes.get(sandbox).then((box) => box.destroy({ storage })),
    );
    // Finds the sandboxes whose create was never answered.
    if (this.offers.supports.labels)
      await attempt(sandboxes.reap({ labels: this.labels, storage }));
    await each(({ snapshot }) => snapshot && snapshots.delete(snapshot));
    await each(({ volume }) => volume && volumes.delete(volume));
    await each(({ image }) => image && images.delete(image));
    await Promise.all(this.#clients.map((client) => client.close()));
    if (failures.length > 0) throw new AggregateError(failures, "Some resources were left behind.");
  }
}

interface Owned {
  readonly reference: NonNullable<Outcome[keyof Outcome]>;
}
