// What must hold whatever the network does. A simulator's own records are the judge.
// Each check gives its violations as sentences, so a clean run gives none.
import { inspect, isDeepStrictEqual } from "node:util";
import {
  type BeachsideClient,
  BeachsideError,
  type RecoveryReference,
  type SandboxReference,
  type SandboxState,
  type TransitionEvent,
} from "beachside";
import type { Simulator } from "beachside/simulators";

type Effect = Simulator["effects"][number];
type Resources = ReturnType<Simulator["resources"]>;
type Phase = Resources["sandboxes"][number]["phase"];

export interface Call {
  readonly name: string;
  ending?: { readonly value: unknown } | { readonly error: unknown };
}

/** All that an application was told. Give `onReference` to `connect`, and the client to `listen`. */
export class Transcript {
  readonly calls: Call[] = [];
  readonly references: RecoveryReference[] = [];
  readonly events: TransitionEvent[] = [];

  readonly onReference = (reference: RecoveryReference) => void this.references.push(reference);

  listen(client: Pick<BeachsideClient, "on">) {
    client.on("transition", (event) => this.events.push(event));
  }

  /** Makes the call and notes how it ends. Never rejects. */
  async record(name: string, make: () => Promise<unknown>) {
    const call: Call = { name };
    this.calls.push(call);
    call.ending = await make().then(
      (value) => ({ value }),
      (error: unknown) => ({ error }),
    );
    return call.ending;
  }

  get results() {
    return this.calls.flatMap(({ ending }) => (ending && "value" in ending ? [ending.value] : []));
  }

  get errors() {
    return this.calls.flatMap(({ ending }) => (ending && "error" in ending ? [ending.error] : []));
  }

  /** The last reference saved for each operation. */
  get newestReferences() {
    const byOperation = this.references.map((r) => [`${r.operation}:${r.submission}`, r] as const);
    return [...new Map(byOperation).values()];
  }
}

/** 1. No mutation takes effect more often than it was asked for, counted by action. */
export function nothingTwice(
  effects: readonly Effect[],
  asked: Partial<Record<Effect["action"], number>>,
) {
  return [...tally(effects.map(({ action }) => action))]
    .filter(([action, times]) => times > (asked[action] ?? 0))
    .map(([action, times]) => `${action} took effect ${times} times, not ${asked[action] ?? 0}`);
}

/** 1, for commands, which simulators do not list: each appends its own line to a guest's file. */
export function noCommandTwice(lines: readonly string[]) {
  return [...tally(lines)]
    .filter(([, times]) => times > 1)
    .map(([line, times]) => `the command "${line}" ran ${times} times`);
}

/** 2. `effect: "none"` means that nothing changed. `changes` are the call's effects or lines. */
export function noneMeansNone(error: unknown, changes: readonly unknown[]) {
  if (!(error instanceof BeachsideError) || error.effect !== "none") return [];
  return changes.map((change) => `${error.code} claimed no effect, yet: ${inspect(change)}`);
}

/**
 * 3. Whatever exists is named by one of `holders`: results, errors, and what recovering a saved
 * reference gave. `others` are the ids of what the test itself put there.
 */
export function nothingLost(
  resources: Resources,
  holders: readonly unknown[],
  others: Iterable<string> = [],
) {
  const known = new Set([...others, ...holders.flatMap(idsHeldBy)]);
  const { sandboxes, snapshots, volumes, images } = resources;
  const stored = [...snapshots, ...volumes, ...images].filter(({ name }) => !known.has(name));
  return [...sandboxes, ...stored]
    .filter(({ id }) => !known.has(id))
    .map((lost) => `nothing leads to ${JSON.stringify(lost)}`);
}

/** 4. Every promise settles, with a result or a typed error, and no rejection goes unhandled. */
export function allSettled(calls: readonly Call[], unhandled: readonly unknown[]) {
  const unsettled = calls.flatMap(({ name, ending }) => {
    if (!ending) return [`${name} never settled`];
    if (!("error" in ending)) return [];
    const { error } = ending;
    const isTyped = error instanceof BeachsideError && error.code !== "INTERNAL";
    return isTyped ? [] : [`${name} crashed: ${inspect(error)}`];
  });
  return [...unsettled, ...unhandled.map((reason) => `unhandled: ${inspect(reason)}`)];
}

/** Collects the process's unhandled rejections until it is disposed of. */
export function watchRejections() {
  const unhandled: unknown[] = [];
  const note = (reason: unknown) => void unhandled.push(reason);
  process.on("unhandledRejection", note);
  return { unhandled, [Symbol.dispose]: () => void process.off("unhandledRejection", note) };
}

const SHOWN_AS: Record<Phase | "gone", readonly SandboxState[]> = {
  running: ["running"],
  paused: ["paused"],
  stopped: ["archived"],
  failed: ["failed"],
  changing: ["creating", "restoring", "suspending", "resuming", "capturing", "deleting"],
  gone: ["deleted"],
};

interface Inspectable {
  readonly reference: SandboxReference;
  inspect(): Promise<{ state: SandboxState }>;
}

/** 5. Once the network heals, `inspect()` says what the provider holds. */
export async function agreesWithProvider(
  simulator: Pick<Simulator, "resources">,
  box: Inspectable,
): Promise<string[]> {
  const { id } = box.reference;
  const held = () => simulator.resources().sandboxes.find((sandbox) => sandbox.id === id);
  const before = held();
  const state = await box.inspect().then(
    (info) => info.state,
    (error: BeachsideError) => `unreadable (${error.code})`,
  );
  // A read that straddles a change may rightly show either side of it.
  if (!isDeepStrictEqual(before, held())) return agreesWithProvider(simulator, box);
  if (SHOWN_AS[before?.phase ?? "gone"].some((shown) => shown === state)) return [];
  return [`${id} is shown as ${state}, but is ${before?.nativeState ?? "gone"}`];
}

/** 6. No secret appears in an error, reference or event: as it is, or as base64 or hex. */
export function noSecrets(secrets: readonly string[], shown: readonly unknown[]) {
  const whole = { depth: null, maxArrayLength: null, maxStringLength: null, showHidden: true };
  const forms = secrets.flatMap((secret) => {
    const bytes = Buffer.from(secret);
    // The last characters of base64 depend on what follows.
    return [secret, bytes.toString("base64").slice(0, -4), bytes.toString("hex")];
  });
  return shown
    .map((item) => inspect(item, whole))
    .filter((text) => forms.some((form) => text.includes(form)))
    .map((text) => `a secret appears in ${text}`);
}

function tally<Item>(items: readonly Item[]) {
  const counts = new Map<Item, number>();
  for (const item of items) counts.set(item, (counts.get(item) ?? 0) + 1);
  return counts;
}

/** The ids in a handle's, a result's or an error's resource references. */
function idsHeldBy(holder: unknown): string[] {
  if (typeof holder !== "object" || holder === null) return [];
  if (Array.isArray(holder)) return holder.flatMap(idsHeldBy);
  if (holder instanceof BeachsideError)
    return Object.values(holder.outcome ?? {}).flatMap(idsHeldBy);
  if ("apiGeneration" in holder) return "id" in holder ? [String(holder.id)] : [];
  const { reference, snapshot, retainedResources = [] } = holder as Record<string, unknown[]>;
  return [reference, snapshot, ...retainedResources].flatMap(idsHeldBy);
}
