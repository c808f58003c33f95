// Records each mutation's requests in a clean run, then repeats it with each fault at each request.
import { Beachside } from "beachside";
import type { RequestFault } from "beachside/simulators";
import fc from "fast-check";
import PQueue from "p-queue";
import { describe, test } from "vitest";
import { startSimulator } from "../support/providers.js";
import { counter } from "./counts.js";
import { type Mutation, MUTATIONS } from "./mutations.js";
import { IS_FULL_RUN, SEED, type Target, TARGETS } from "./targets.js";
import { type Place, type Strike, trial, type Verdict } from "./trial.js";
import { withoutChannels } from "../support/channels.js";

withoutChannels();

/** How long a client waits out a silence. A full run has too many to be as patient. */
const REQUEST_SECONDS = IS_FULL_RUN ? 3 : 20;

/** The provider never acts on these, so no evidence can turn up. */
const LOST_REQUESTS = {
  "a 403": { kind: "refuse", status: 403 },
  "a 429": { kind: "refuse", status: 429 },
  "a 500": { kind: "refuse", status: 500 },
  "a drop before": { kind: "drop-before" },
  "a hang before": { kind: "hang", stage: "before" },
} satisfies Record<string, RequestFault>;

/** The provider acts on these, so the caller must get the true result unaided. */
const LOST_REPLIES = {
  "a drop after": { kind: "drop-after" },
  "a hang after": { kind: "hang", stage: "after" },
  "a hang after the headers": { kind: "hang", stage: "headers" },
  "arrival after the client gave up": { kind: "delay", ms: REQUEST_SECONDS * 1000 + 500 },
  "a cut": { kind: "cut" },
  "an early end": { kind: "end-early" },
  "a truncated reply": { kind: "garble", as: "truncated" },
  "an HTML reply": { kind: "garble", as: "html" },
  "an oversized reply": { kind: "garble", as: "oversized" },
  "unknown fields": { kind: "garble", as: "unknown-fields" },
} satisfies Record<string, RequestFault>;

/** This reply arrives and can be read, so refusing to act on it is as right as reading again. */
const UNKNOWN_STATE = {
  "an unknown state": { kind: "garble", as: "unknown-state" },
} satisfies Record<string, RequestFault>;

interface Case extends Strike {
  readonly title: string;
  readonly mustResolve: boolean;
}

const isSilence = ({ kind }: RequestFault) => kind === "hang" || kind === "delay";

function casesAt(place: Place): Case[] {
  return Object.entries<RequestFault>({ ...LOST_REQUESTS, ...LOST_REPLIES, ...UNKNOWN_STATE })
    .filter(([, fault]) => fault.kind !== "end-early" || place.action === "exec")
    .map(([name, fault]) => {
      const mustResolve = name in LOST_REPLIES;
      const options = {
        reconcileSeconds: name in LOST_REQUESTS ? 0.2 : 30,
        requestSeconds: isSilence(fault) ? REQUEST_SECONDS : undefined,
      };
      const title = `${name} at ${place.operation} #${place.skip + 1}`;
      return { title, place, fault, options, mustResolve };
    });
}

/** A lost reply to the mutation's own request, and one more. Silences take long, so they are left out. */
function sampleOf(cases: Case[], seed: number) {
  const quick = cases.filter(({ fault }) => !isSilence(fault));
  const own = quick.filter(
    ({ place, fault }) => fault.kind === "drop-after" && !["read", "list"].includes(place.action),
  );
  const pick = (from: Case[]) => fc.sample(fc.constantFrom(...from), { seed, numRuns: 1 });
  return [...pick(own), ...pick(quick)];
}

async function offeredBy({ cloud, config }: Target) {
  await using simulator = await startSimulator(cloud, { guests: "none" });
  await using client = await Beachside.connect(simulator.adapter(config));
  const { supports } = await client.capabilities();
  const all = Object.entries<Mutation>(MUTATIONS);
  // Only a sandbox's own lifecycle differs between Daytona's containers and its VMs.
  const lifecycle = ["create", "restore", "suspend", "resume", "capture", "destroy"];
  return all.filter(
    ([name, { needs }]) =>
      (!needs || supports[needs]) && (!config.image || lifecycle.includes(name)),
  );
}

/** Cases that once failed, which every run repeats. */
const REGRESSIONS = [
  "create from an OCI image: a drop after at GET /snapshots/:id #2",
  "snapshot delete: a drop after at GET /warm-pools #1",
  "destroy: an HTML reply at GET /sandboxes/:id #1",
  "restore: a hang after at ListSnapshotVersions #2",
  "renew: arrival after the client gave up at PATCH /sandboxes/:id #1",
];

const trials = new PQueue({ concurrency: IS_FULL_RUN ? 16 : 4 });
/** Several oversized replies at once would stall this process until healthy requests timed out. */
const oversized = new PQueue({ concurrency: 1 });
const count = counter();

function complaints({ title, mustResolve }: Case, { error, violations }: Verdict) {
  const gaveUp = mustResolve && error ? [`${error.code} (${error.effect}): ${error.message}`] : [];
  return [...violations, ...gaveUp].map((complaint) => `${title}: ${complaint}`);
}

/** A trial that throws is one complaint, and does not hide the others. */
function breakdown(thrown: unknown): Verdict {
  return { places: [], struck: true, error: undefined, violations: [String(thrown)] };
}

for (const target of TARGETS) {
  const mutations = await offeredBy(target);
  describe.concurrent(target.name, { timeout: IS_FULL_RUN ? 3_600_000 : 600_000 }, () => {
    for (const [index, [name, mutation]] of mutations.entries()) {
      test(`${name} survives a fault at any request`, async ({ expect }) => {
        const clean = await trials.add(() => trial(target, mutation));
        expect(clean).toMatchObject({ error: undefined, violations: [] });
        const all = clean.places.flatMap(casesAt);
        const run = async (each: Case) => {
          const { fault } = each;
          const queue = fault.kind === "garble" && fault.as === "oversized" ? oversized : trials;
          const verdict = await queue.add(() => trial(target, mutation, each)).catch(breakdown);
          const ending = verdict.error ? `effect ${verdict.error.effect}` : "resolved";
          if (!verdict.struck) count(target, "not reached");
          else count(target, "faults", ending, ...(each.mustResolve ? ["lost replies"] : []));
          return complaints(each, verdict);
        };
        const known = all.filter(({ title }) => REGRESSIONS.includes(`${name}: ${title}`));
        const chosen = IS_FULL_RUN ? all : [...known, ...sampleOf(all, SEED + index)];
        const found = await Promise.all(chosen.map(run));
        if (found.flat().length > 0) expect.fail(found.flat().join("\n"));
      });
    }
  });
}
