// One mutation on a fresh simulator, with one fault at one request, judged by the six invariants.
import {
  Beachside,
  type BeachsideClient,
  type BeachsideError,
  type ConnectOptions,
} from "beachside";
import type { RequestFault, Simulator, SimulatorRequest } from "beachside/simulators";
import { vi } from "vitest";
import { startSimulator } from "../support/providers.js";
import {
  agreesWithProvider,
  allSettled,
  type Call,
  noCommandTwice,
  noneMeansNone,
  noSecrets,
  nothingLost,
  nothingTwice,
  Transcript,
} from "./invariants.js";
import { type Arranged, ENV_VALUE, type Mutation } from "./mutations.js";
import type { Target } from "./targets.js";

/** A request, named by its route and by how many like it come first. */
export interface Place extends Pick<SimulatorRequest, "operation" | "action"> {
  readonly skip: number;
}

export interface Strike {
  readonly place: Place;
  readonly fault: RequestFault;
  readonly options: ConnectOptions;
}

export interface Verdict {
  readonly places: Place[];
  /** False if the run ended before that request, as when it needed fewer polls. */
  readonly struck: boolean;
  /** What the caller got, if not the result. */
  readonly error: BeachsideError | undefined;
  readonly violations: string[];
}

/** Longer than any transition, and than any list lags. */
const SETTLING_SECONDS = 5;

export async function trial(target: Target, mutation: Mutation, strike?: Strike): Promise<Verdict> {
  const guests = mutation.usesGuest ? "bubblewrap" : "none";
  await using simulator = await startSimulator(target.cloud, { guests });
  const transcript = new Transcript();
  const connect = async (options?: ConnectOptions) => {
    const { onReference } = transcript;
    const setup = simulator.adapter(target.config);
    const client = await Beachside.connect(setup, { ...options, onReference });
    transcript.listen(client);
    return client;
  };
  await using witness = await Beachside.connect(simulator.adapter(target.config));
  const arranged = await mutation.arrange(simulator, witness);
  const others = Object.values(simulator.resources()).flatMap(idsOf);
  await simulator.clock.advance(SETTLING_SECONDS);
  await using client = await connect(strike?.options);
  const call = await arranged.open(client);

  simulator.clearRecords();
  if (strike) simulator.inject({ ...echoing(strike, simulator, mutation), ...strike.place });
  const ending = await transcript.record("the call", call);
  simulator.heal();
  const places = placesOf(simulator.requests);
  const struck = simulator.requests.find(({ fault }) => fault);
  if (struck?.fault === "delay" && struck.action !== "upload")
    await vi.waitUntil(() => struck.status !== undefined, { timeout: 120_000 });
  await simulator.clock.advance(SETTLING_SECONDS);

  const error = "error" in ending ? (ending.error as BeachsideError) : undefined;
  const violations = error ? noneMeansNone(error, simulator.effects) : [];
  // The provider has settled, so evidence that is missing now will not come.
  await using rescuer = error?.reference && (await connect({ reconcileSeconds: 0.2 }));
  const last = rescuer
    ? await transcript.record("the recovery", async () => {
        const operation = await rescuer.recover(error?.reference);
        await operation.continue();
        return operation.wait();
      })
    : ending;
  violations.push(...(await untruths(arranged, last, strike?.fault)));

  const marks = (await arranged.marks?.()) ?? [];
  const isDone = arranged.isDone(marks);
  if ("value" in last && !isDone) violations.push("it resolved, but was not carried out");
  if ("error" in last && isDone && !(last.error as BeachsideError).outcome)
    violations.push(`it was carried out, but the last word is: ${String(last.error)}`);

  const { calls, results, errors, references, events } = transcript;
  // `other` is a label, which is the same however often it is written.
  const once = Object.fromEntries(
    mutation.makes.map((action) => [action, action === "other" ? 2 : 1]),
  );
  // A renewal that leaves no trace is sent again, and no provider refuses the first if it is late.
  if (struck?.fault === "delay" && strike?.place.action === "renew") once.renew = 2;
  violations.push(
    ...nothingTwice(simulator.effects, once),
    ...noCommandTwice(marks),
    ...noneMeansNone(error, marks),
    // vitest itself fails a run that leaves a rejection unhandled.
    ...allSettled(calls, []),
    ...(await disagreements(simulator, client, witness)),
    ...noSecrets([simulator.apiKey, ENV_VALUE], [...errors, ...references, ...events]),
  );
  const held = simulator.resources();
  const released = await Promise.all(results.map(async (result) => arranged.release?.(result)));
  violations.push(...nothingLost(held, [...results, ...errors, ...released], others));
  return { places, struck: struck !== undefined, error, violations };
}

async function untruths(
  arranged: Arranged,
  ending: NonNullable<Call["ending"]>,
  fault?: RequestFault,
) {
  try {
    if ("value" in ending) await arranged.verify?.(ending.value, fault);
    return [];
  } catch (error) {
    return [`its result is untrue: ${String(error)}`];
  }
}

/** Asks the client that met the fault about every sandbox that it knows or the provider holds. */
async function disagreements(
  simulator: Simulator,
  client: BeachsideClient,
  other: BeachsideClient,
) {
  const { items } = await other.sandboxes.list();
  const checks = items.map(async ({ reference }) =>
    agreesWithProvider(simulator, {
      reference,
      inspect: async () => (await client.sandboxes.get(reference)).inspect(),
    }),
  );
  return (await Promise.all(checks)).flat();
}

/** A refusal repeats the secrets that its request could have carried. */
function echoing(
  { fault, place }: Strike,
  { apiKey }: Simulator,
  { sendsEnv }: Mutation,
): RequestFault {
  if (fault.kind !== "refuse") return fault;
  const carriesEnv = sendsEnv && ["create", "exec"].includes(place.action);
  return { ...fault, message: `Not with ${apiKey} ${carriesEnv ? ENV_VALUE : ""}` };
}

function placesOf(requests: Simulator["requests"]): Place[] {
  return requests.map(({ operation, action }, index) => {
    const earlier = requests.slice(0, index).filter((other) => other.operation === operation);
    return { operation, action, skip: earlier.length };
  });
}

function idsOf(resources: readonly { id: string }[]) {
  return resources.map(({ id }) => id);
}
