// One snapshot for a key. Racing callers share one keyed sandbox, the builder. It has a short
// lifetime that only the building caller renews, so if that caller dies, the builder expires and
// another takes over.
import * as z from "zod";
import { backoffMs } from "../../actors/backoff.js";
import { hasCode } from "../../actors/failures.js";
import { randomSubmission, submissionFor } from "../../actors/identity.js";
import { KeepAlive } from "../../actors/keep-alive.js";
import { ignore } from "../../actors/notify.js";
import { submitCreate } from "../../actors/operations/submit-create.js";
import type { SandboxActor } from "../../actors/sandbox.js";
import { StoredActor, storedPort, storedStateOf } from "../../actors/stored.js";
import { BeachsideError } from "../../contract/errors.js";
import { parse } from "../../contract/parse.js";
import type { Context } from "../context.js";
import type { SignalOptions } from "../options.js";
import { orderCreate } from "../sandbox/create.js";
import {
  presentSandbox,
  Sandbox,
  type SandboxHandle,
  type SnapshotHandle,
} from "../sandbox/handle.js";
import { scrap, scrapOutcome, scrapStored } from "../sandbox/scrap.js";
import { createCallFor, type SourceOptions, sourceOptions } from "../sandbox/source.js";
import { isBadStart, STARTS } from "../sandbox/supply.js";
import * as schema from "../schemas.js";
import { beginCapture, checkLabels, type SnapshotRequest, snapshotRequest } from "./capture.js";
import { Snapshot } from "./handle.js";

/** How long a dead caller's builder holds the others up. */
const BUILDER_SECONDS = 300;

/** The options of `client.snapshots.getOrCreate()`. `from` and `input` are for the sandbox it builds in. */
export interface SnapshotBuildOptions extends SourceOptions, SnapshotRequest, SignalOptions {}

/** Sets up the sandbox that a snapshot is then taken of. */
export type SnapshotBuild = (box: SandboxHandle) => unknown;

const buildOptions = schema.signalOptions.extend({ ...sourceOptions, ...snapshotRequest.shape });

class KeyedSnapshot {
  readonly #context: Context;
  readonly #key: string;
  readonly #submission: string;
  readonly #options: z.output<typeof buildOptions>;

  constructor(context: Context, key: string, options: unknown) {
    this.#context = context;
    this.#key = key;
    this.#submission = submissionFor(context.runtime.origin.scope, "snapshot", key);
    this.#options = context.options(buildOptions, options);
    checkLabels(context.runtime, this.#options.labels);
  }

  /** Waits out a capture or a deletion that is under way, and clears a failed capture away. */
  async find(): Promise<StoredActor<"snapshot"> | undefined> {
    const { runtime } = this.#context;
    const { signal } = this.#options;
    const port = storedPort(runtime, "snapshot");
    const record = await runtime.caller.read((call) => port.find(this.#submission, call), {
      signal,
    });
    if (!record || storedStateOf(runtime, "snapshot", record) === "deleted") return undefined;
    const target = { id: record.id, facts: record.facts ?? {}, ownership: "unknown" } as const;
    const snapshot = StoredActor.for(runtime, "snapshot", target);
    snapshot.report(snapshot.sight(record));
    if (snapshot.state === "creating") await snapshot.settle(signal);
    if (!["failed", "deleting", "deleted"].includes(snapshot.state)) return snapshot;
    await scrapStored(this.#context, snapshot.reference);
    return undefined;
  }

  /** Makes or joins the builder. It comes up even after an abort, since others may have joined it. */
  async builder(): Promise<SandboxActor> {
    const context = this.#context;
    const { signal, from, input } = this.#options;
    const lifecycle = { lifetimeSeconds: BUILDER_SECONDS };
    const call = createCallFor(context, { from, input: { ...input, lifecycle } });
    const key = { purpose: "snapshot", text: `snapshot:${this.#key}` };
    const order = await orderCreate(context, { ...call, key, signal });
    const creation = await submitCreate(
      context.runtime,
      { ...order, fingerprint: undefined },
      signal,
    );
    const created = await creation.wait().catch(async (error: unknown) => {
      // With any other effect, it may be running another caller's build.
      if (error instanceof BeachsideError && error.effect === "partial")
        await scrapOutcome(context, error).catch(ignore);
      throw error;
    });
    return created.sandbox;
  }

  /**
   * Whether this caller is the first to claim the builder. Later callers run the keyed command with
   * other arguments, and get `CONFLICT`.
   */
  async claim(builder: SandboxActor): Promise<boolean> {
    if (builder.state !== "running") return false;
    const box = new Sandbox(this.#context, builder, false);
    try {
      await box.exec(["true", randomSubmission()], { idempotencyKey: "beachside.build" });
      return true;
    } catch (error) {
      if (hasCode(error, "CONFLICT")) return false;
      // Its owner may have stopped it for the capture, or be done with it.
      if ((await builder.refresh(undefined)).state === "running") throw error;
      return false;
    }
  }

  async build(builder: SandboxActor, build: SnapshotBuild): Promise<StoredActor<"snapshot">> {
    const context = this.#context;
    const { runtime } = context;
    const { signal, preserve, labels } = this.#options;
    const box = new Sandbox(context, builder, false);
    const keepAlive = runtime.declares.expiry && new KeepAlive(runtime, builder, BUILDER_SECONDS);
    try {
      // An earlier builder may have finished since this caller looked.
      const found = await this.find();
      if (found) return found;
      await runtime.caller.scoped(signal, () => build(box));
      // A provider may refuse renewals while it captures.
      if (keepAlive) await box.renew({ forSeconds: runtime.settings.captureSeconds }, { signal });
      const as = { submission: this.#submission };
      const capture = await beginCapture(
        context,
        builder,
        { preserve, labels },
        {},
        (_, { snapshot }) => snapshot,
        as,
      );
      return await capture.completed().catch(async (error: unknown) => {
        // The builder is not needed again, so its restart does not matter.
        const made = hasCode(error, "SOURCE_RESTART_FAILED") && (await this.find());
        if (made) return made;
        await scrapOutcome(context, error).catch(ignore);
        throw error;
      });
    } finally {
      keepAlive?.stop();
      // If this fails it expires, and the snapshot or the build's own error matters more.
      await scrap(context, builder).catch(ignore);
    }
  }

  /** Waits until another caller's build has ended, one way or the other. */
  async outwait(builder: SandboxActor): Promise<void> {
    const { caller, limits, settings } = this.#context.runtime;
    const { signal } = this.#options;
    for (let attempt = 1; !(await this.find()); attempt += 1) {
      await limits.poll(signal);
      const { state, record } = await builder.refresh(signal);
      if (state === "deleted" || state === "deleting") return;
      // Where a lifetime ends in suspension, nothing else removes a dead caller's builder.
      const hasExpired = !(Date.parse(record?.expiresAt ?? "") > settings.clock.now());
      if (state === "failed" || (["archived", "paused"].includes(state) && hasExpired))
        return scrap(this.#context, builder);
      await caller.sleep(backoffMs(attempt), signal);
    }
  }
}

export async function getOrCreateSnapshot(
  context: Context,
  key: unknown,
  build: SnapshotBuild,
  options: unknown,
): Promise<SnapshotHandle> {
  const keyed = new KeyedSnapshot(context, parse(z.string(), key, "key"), options);
  parse(schema.callback(), build, "build");
  let snapshot: StoredActor<"snapshot"> | undefined;
  for (let failures = 0; !(snapshot ??= await keyed.find());) {
    const builder = await keyed.builder().catch((error: unknown) => {
      if (!isBadStart(error) || ++failures === STARTS) throw error;
    });
    if (builder && (await keyed.claim(builder))) snapshot = await keyed.build(builder, build);
    else if (builder) await keyed.outwait(builder);
  }
  return new Snapshot(context, snapshot, presentSandbox);
}
