// references-1.json holds references as the first release saved them. Add to it, but never change
// an entry: users have the like in their databases.
import { readFileSync } from "node:fs";
import {
  Beachside,
  type BeachsideClient,
  type BoundAdapter,
  Image,
  type OperationHandle,
  type RecoveryReference,
} from "beachside";
import { expect, it, onTestFinished } from "vitest";
import { OPERATION_KINDS } from "../../src/contract/states.js";
import { localSetup } from "../support/local.js";
import { type CloudName, startSimulator } from "../support/providers.js";

type Json = Record<string, unknown>;

const SAVED: Record<string, Record<string, Json>> = JSON.parse(
  readFileSync(new URL("references-1.json", import.meta.url), "utf8"),
);

/** The fields whose values differ on every run. */
const VARIES =
  /^(id|submission|sandboxId|sandbox|process|snapshot|volume|image|receipt|before|at|fingerprint|organization|root|(fact\.)?snapshotId)$/;

/** A saved reference, with nothing changed but that it names the resources of this run. */
function retarget(saved: Json, current: Json | undefined): Json {
  return Object.fromEntries(
    Object.entries(saved).map(([field, value]) => {
      if (typeof value === "object")
        return [field, retarget(value as Json, current?.[field] as Json)];
      return [field, VARIES.test(field) ? current?.[field] : value];
    }),
  );
}

async function setupOf(provider: CloudName | "local") {
  if (provider === "local") return localSetup();
  const simulator = await startSimulator(provider, { transitionMs: 1 });
  onTestFinished(() => simulator.close());
  return simulator.adapter();
}

/** Makes one of everything that a provider offers, and opens each from its saved reference. */
async function openEverything(provider: string, setup: BoundAdapter) {
  const opened = new Set<string>();
  const checkpoints: RecoveryReference[] = [];
  await using client = await Beachside.connect(setup, {
    onReference: (reference) => checkpoints.push(reference),
    cleanup: { storage: "allow-unconfirmed" },
  });

  /** Uses a new client each time, which knows only what the reference tells it. */
  async function open<Reference extends object, Result>(
    name: string,
    current: Reference,
    use: (later: BeachsideClient, saved: Reference) => Promise<Result>,
  ) {
    const saved = SAVED[provider]?.[name];
    if (!saved) throw new Error(`Add "${name}" to references-1.json: ${JSON.stringify(current)}`);
    await using later = await Beachside.connect(setup);
    opened.add(name);
    return await use(later, retarget(saved, current as Json) as Reference);
  }

  /** Finishes an operation, then recovers it from each stage, and its result from the last. */
  async function run<Result>(submitting: Promise<OperationHandle<Result>>) {
    const operation = await submitting;
    const result = await operation.wait();
    const { operation: kind, submission } = operation.reference;
    for (const checkpoint of checkpoints.splice(0)) {
      const name = `${kind} at ${checkpoint.stage}`;
      if (checkpoint.submission !== submission || opened.has(name)) continue;
      const recovered = await open(name, checkpoint, (later, saved) => later.recover(saved));
      expect(recovered.kind).toBe(kind);
    }
    const again = await open(`${kind} done`, operation.reference, async (later, saved) =>
      (await later.recover(saved)).wait(),
    );
    expect(summaryOf(again), kind).toEqual(summaryOf(result));
    return result;
  }

  const { supports } = await client.capabilities();
  const box = await run(client.sandboxes.submitCreate());
  const reopen = (later: BeachsideClient) => later.sandboxes.get(box.reference);
  expect(
    await open(
      "sandbox",
      box.reference,
      async (later, saved) => (await later.sandboxes.get(saved)).id,
    ),
  ).toBe(box.id);

  await run(box.submitExec(["echo", "once"], { idempotencyKey: "keeps its output" }));
  const command = ["sh", "-c", "exit 3"];
  const job = await box.processes.start({ command });
  const started = await open("process.start at start", checkpoints.at(-1)!, async (later, saved) =>
    (await later.recover(saved)).wait(),
  );
  expect(summaryOf(started)).toBe(job.id);
  const terminal = await box.terminals.start({ command, columns: 80, rows: 24 });
  const exits = [
    await open("process", job.reference(), async (later, saved) =>
      (await (await reopen(later)).processes.reopen(saved)).wait(),
    ),
    await open("terminal", terminal.reference(), async (later, saved) =>
      (await (await reopen(later)).terminals.reopen(saved)).wait(),
    ),
  ];
  expect(exits).toMatchObject([{ exitCode: 3 }, { exitCode: 3 }]);

  const reader = await box.processes.start({ command: ["cat"], stdin: "pipe" });
  await reader.closeStdin();
  await open("process.control at control", checkpoints.at(-1)!, async (later, saved) =>
    (await later.recover(saved)).wait(),
  );

  await box.makeDirectory("made");
  await open("file at change", checkpoints.at(-1)!, async (later, saved) =>
    (await later.recover(saved)).wait(),
  );

  await run(box.submitRenew({ forSeconds: 3600 }));
  await run(box.submitSuspend());
  await run(box.submitResume());
  const { snapshot } = await run(box.submitSnapshot());
  expect(
    await open(
      "snapshot",
      snapshot.reference,
      async (later, saved) => (await later.snapshots.get(saved)).state,
    ),
  ).toBe("ready");
  const restored = await run(snapshot.submitRestore());
  await restored.destroy();
  await run(box.submitDestroy());
  await run(snapshot.submitDelete());

  if (supports.volumes) {
    const volume = await run(client.volumes.submitCreate());
    expect(
      await open(
        "volume",
        volume.reference,
        async (later, saved) => (await later.volumes.get(saved)).state,
      ),
    ).toBe("ready");
    await run(volume.submitDelete());
  }
  if (supports.imageManagement) {
    const { reference } = await run(
      client.images.submitBuild({ source: Image.oci("python:3.12-slim") }),
    );
    expect(
      await open("image", reference, async (later, saved) => (await later.images.get(saved)).state),
    ).toBe("ready");
    await run(client.images.submitDelete(reference));
  }
  return [...opened];
}

/** What tells one result from another: the resource it names, or its state, deadline or output. */
function summaryOf(result: unknown) {
  const { id, snapshot, prepared, state, expiresAt, stdout } = (result ?? {}) as Json;
  return id ?? (snapshot as Json | undefined)?.id ?? prepared ?? state ?? expiresAt ?? stdout;
}

it.each(["daytona", "boat", "boxd", "local"] as const)(
  "opens every saved reference of format 1 on %s",
  async (provider) => {
    const opened = await openEverything(provider, await setupOf(provider));
    expect(opened.sort()).toEqual(Object.keys(SAVED[provider] ?? {}).sort());
  },
);

it("holds a saved reference for every kind of operation", () => {
  const saved = Object.values(SAVED).flatMap((references) => Object.values(references));
  expect(saved.map(({ operation }) => operation)).toEqual(
    expect.arrayContaining([...OPERATION_KINDS]),
  );
});
