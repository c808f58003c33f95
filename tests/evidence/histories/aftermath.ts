// When a history is over: heal the network, recover every saved reference, and judge the records.
import { inspect } from "node:util";
import type { BeachsideClient, RecoveryReference } from "beachside";
import { agreesWithProvider, noneMeansNone, noSecrets, nothingLost } from "../invariants.js";
import { effectOf, isInDoubt } from "./permits.js";
import { errorOf } from "./turn.js";
import { ENV_VALUE, type Mark, type World } from "./world.js";

/** Longer than any transition, and than any list lags. */
const SETTLING_SECONDS = 5;

const LOOKS_UNDELETED = "a failed sandbox that Daytona has deleted reads as a failed deletion";

/** The phases in which recovery must say that an operation is done, and outside which it must not. */
const DONE_IN: Partial<Record<RecoveryReference["operation"], string[]>> = {
  suspend: ["paused", "stopped"],
  resume: ["running"],
  destroy: ["gone"],
};

export async function aftermath(world: World) {
  const { simulator, transcript, violations } = world;
  // Whatever went silent would otherwise still be in the way.
  world.relay.cut();
  await simulator.clock.advance(SETTLING_SECONDS);
  for (const seat of world.seats) {
    for (const box of seat.boxes.values()) {
      // Daytona shows a failed deletion only to the client that asked for it. See its page.
      const found = await disagreement(world, box);
      if (found.length === 0) continue;
      if (
        world.outlivedDeletion(box.id) &&
        !seat.undestroyed.has(box.id) &&
        box.state === "deleted"
      )
        world.counts.add("excused", "another client's failed deletion on Daytona reads as deleted");
      else if (world.looksUndeleted(box.id) && box.state === "failed")
        world.counts.add("excused", LOOKS_UNDELETED);
      else violations.push(...found);
    }
    await seat.client.close();
  }
  await untilSettled(world);

  // The provider has settled, so evidence that is missing now will not come.
  const rescuer = await world.connect({ reconcileSeconds: 0 });
  const saved = transcript.newestReferences;
  const wanted = saved.filter(
    (reference, index) => !isSettledForGood(world, reference) || index % 8 === 0,
  );
  for (const reference of wanted) await recover(world, rescuer, reference);
  // Recovering what an abort kept from being sent ends in doubt too, but nobody wants that sent.
  const originals = transcript.calls.filter(({ name }) => !name.includes("recover"));
  const doubted = originals.filter(isInDoubt).map((call) => errorOf(call)?.reference);
  for (const reference of saved) {
    const isDoubted = doubted.some((other) => other?.submission === reference.submission);
    if (isDoubted && !reference.sent) await carryOn(world, rescuer, reference);
  }
  await untilSettled(world);
  // Keyed creates share a submission, and a read can time out. An error's reference says which.
  if (lostIn(world).length > 0) {
    for (const each of lostIn(world)) world.counts.add("recovered twice", each);
    for (const reference of doubted)
      if (reference && makesResource(reference)) await recover(world, rescuer, reference);
  }

  const lost = lostIn(world, unwatchedTwins(world));
  if (lost.length < lostIn(world).length)
    world.counts.add("excused", "only a list leads to a key's second sandbox on E2B");

  const { errors, references, events } = transcript;
  violations.push(
    ...world.permits.judge(simulator.effects),
    ...[...world.marks].flatMap(([name, mark]) => judgeMark(world, name, mark)),
    ...lost,
    ...noSecrets(
      [simulator.apiKey, ENV_VALUE],
      // Plain JSON is far quicker to search as one text.
      [...errors, ...[references, events].map((all) => JSON.stringify(all))],
    ),
  );
}

function lostIn({ simulator, transcript }: World, others: string[] = []) {
  return nothingLost(simulator.resources(), [...transcript.results, ...transcript.errors], others);
}

/** On E2B, the keyed creates that nobody saw through: their caller left, or they arrived late. */
function unwatchedTwins(world: World) {
  const { simulator, transcript } = world;
  const left = transcript.calls.filter(isInDoubt).map((call) => errorOf(call)?.reference);
  const wasLate = simulator.requests.some((r) => r.fault === "delay" && r.action === "create");
  const isUnwatched = (submission?: string) =>
    wasLate || left.some((reference) => reference?.submission === submission);
  return simulator
    .resources()
    .sandboxes.filter(({ labels }) => world.twinned.has(labels.owner))
    .filter(({ labels }) => isUnwatched(labels["beachside.submission"]))
    .map(({ id }) => id);
}

function makesResource({ operation }: RecoveryReference) {
  return /create|restore|capture|build/.test(operation);
}

/** It succeeded and makes no resource, so only a sample of such references is recovered. */
function isSettledForGood({ succeeded }: World, reference: RecoveryReference) {
  return succeeded.has(reference.submission) && !makesResource(reference);
}

/** These clients' budgets are short, so on a busy machine a read may need several tries. */
async function disagreement(world: World, box: Parameters<typeof agreesWithProvider>[1]) {
  for (let attempt = 1; ; attempt++) {
    const found = await agreesWithProvider(world.simulator, box);
    if (attempt === 20 || !found.join().includes("unreadable (UNAVAILABLE)")) return found;
  }
}

async function untilSettled({ simulator }: World) {
  do await simulator.clock.advance(SETTLING_SECONDS);
  while (simulator.resources().sandboxes.some(({ phase }) => phase === "changing"));
}

async function recover(world: World, client: BeachsideClient, reference: RecoveryReference) {
  const { operation, submission, token } = reference;
  const name = `final recovery of ${operation} ${submission}`;
  world.counts.add("final recoveries", operation);
  const ending = await world.transcript.record(name, async () =>
    (await client.recover(reference)).wait(),
  );
  const phase = world.phaseOf(token.sandbox);
  const isDone = DONE_IN[operation]?.includes(phase);
  const isAtOdds = isDone !== undefined && isDone !== "value" in ending;
  if (isAtOdds && operation === "destroy" && world.looksUndeleted(token.sandbox))
    world.counts.add("excused", LOOKS_UNDELETED);
  else if (isAtOdds)
    world.violations.push(`${name} gave ${inspect(ending)}, but ${token.sandbox} is ${phase}`);
  if (operation !== "exec" || !("value" in ending)) return;
  // The command that claims a keyed snapshot's builder leaves no mark.
  const { sandboxes } = world.simulator.resources();
  if (sandboxes.some(({ id, labels }) => id === token.sandbox && labels.shares)) return;
  const line = (ending.value as { stdoutText(): string }).stdoutText();
  if (!world.marks.get(line)?.count()) world.violations.push(`${name} made up "${line}"`);
}

/** Sends the stages that a closed client left unsent. The original call's permits must cover them. */
async function carryOn(world: World, client: BeachsideClient, reference: RecoveryReference) {
  world.counts.add("final recoveries", "continue()");
  await world.transcript.record(`continuing ${reference.submission}`, async () => {
    const operation = await client.recover(reference);
    await operation.continue();
    return operation.wait();
  });
}

/** What the calls said, against the mark that they did or did not leave. */
function judgeMark({ counts }: World, name: string, mark: Mark) {
  const { calls, mayBeMissing } = mark;
  const times = mark.count();
  counts.add("effects", "command, input or file change", times);
  if (times > 1) return [`${name} took effect ${times} times`];
  if (times === 0) {
    const claimants = calls.filter((call) => !errorOf(call) || effectOf(call) === "applied");
    return mayBeMissing
      ? []
      : claimants.map((call) => `${call.name} claimed success, and left nothing`);
  }
  if (calls.some((call) => effectOf(call) !== "none")) return [];
  return calls.flatMap((call) => noneMeansNone(errorOf(call), [`${call.name} left ${name}`]));
}
