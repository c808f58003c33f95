// Making, changing and ending sandboxes.
import type { CreateInput, SandboxHandle } from "beachside";
import type { Permit } from "../permits.js";
import type { Move, Turn } from "../turn.js";
import { ENV_VALUE, LIFETIME_SECONDS, picked } from "../world.js";

export const env = { DATABASE_PASSWORD: ENV_VALUE };
const WORKER = "worker";

type Maker = (input: CreateInput, options: object) => Promise<SandboxHandle>;

/** `owner` labels the sandbox. One that is not the turn's own name is a key, which calls share. */
export async function create(
  turn: Turn,
  kind: string,
  owner: string,
  make: Maker,
  isAside = false,
) {
  const { world } = turn;
  const permits: Permit[] = [{ action: "create", owner, repeats: owner !== turn.name }];
  if (kind.startsWith("getOrCreate"))
    permits.push(
      { action: "resume", owner, repeats: true },
      { action: "renew", owner, lingers: true },
    );
  // The loser of a race destroys its own.
  if (world.mayHaveTwins(owner))
    permits.push({ action: "destroy", owner, lingers: true, isUndone: true });
  // It destroys a sandbox that it could not prepare.
  if (kind.endsWith("onCreate"))
    for (const action of ["create", "destroy", "resume"] as const)
      permits.push({ action, owner, repeats: true, isUndone: true });
  // Equal owners must give equal input.
  const input: CreateInput = /[0369r]$/.test(owner)
    ? { labels: { owner, life: "lease" } }
    : { labels: { owner }, lifecycle: { lifetimeSeconds: LIFETIME_SECONDS } };
  const box = await turn.call(kind, owner, (options) => make(input, options), { permits, isAside });
  const reference = box?.reference ?? turn.error?.outcome?.sandbox;
  if (reference && owner === WORKER) world.worker = reference;
  else if (reference) world.sandboxes.set(reference.id, reference);
  if (!box) return undefined;
  turn.seat.boxes.set(box.id, box);
  const actual = world.permits.owners.get(box.id) ?? owner;
  turn.expect(actual === owner, `it gave the sandbox of ${actual}`);
  return box;
}

function getOrCreate(turn: Turn, key: string, isAside = false) {
  const { sandboxes } = turn.seat.client;
  return create(
    turn,
    "getOrCreate",
    key,
    (...given) => sandboxes.getOrCreate(key, ...given),
    isAside,
  );
}

async function anySandbox(turn: Turn) {
  const saved = picked(turn.world.sandboxes.values(), turn.step.pick);
  return saved ? turn.open(saved) : getOrCreate(turn, `shared-${turn.step.pick % 2}`, true);
}

/** As an application would, it asks for its sandbox again once a call has found it out of use. */
async function worker(turn: Turn) {
  const saved = turn.world.worker;
  const box = saved && (await turn.open(saved));
  if (box?.state === "failed") await destroy(turn, box, true);
  return box?.state === "running" ? box : getOrCreate(turn, WORKER, true);
}

type Use = (turn: Turn, box: SandboxHandle) => Promise<unknown>;

const on = (usual: typeof worker, other: typeof worker) => (use: Use) => async (turn: Turn) => {
  const box = await (turn.step.strays ? other : usual)(turn);
  return box && use(turn, box);
};
export const onSandbox = on(anySandbox, worker);
export const onWorker = on(worker, anySandbox);

async function destroy(turn: Turn, box: SandboxHandle, isAside = false) {
  const { id } = box;
  const storage = "allow-unconfirmed";
  const intent = { permits: [{ action: "destroy", id } as const], isAside };
  if (await turn.call("destroy", id, (options) => box.destroy({ ...options, storage }), intent))
    turn.expect(["gone", "changing"].includes(turn.world.phaseOf(id)), "it lives");
  else if (turn.error?.effect === "partial") turn.seat.undestroyed.add(id);
}

const transition = (action: "suspend" | "resume", weight: number): Move => ({
  weight,
  sends: [action],
  isSentOnce: true,
  take: onSandbox((turn, box) => {
    const { id } = box;
    // A resume starts the lifetime afresh, which may take a request of its own.
    const afresh: Permit[] = action === "resume" ? [{ action: "renew", id, lingers: true }] : [];
    const permits = [{ action, id }, ...afresh];
    return turn.call<unknown>(action, id, (options) => box[action](options), { permits });
  }),
});

export const SANDBOX_MOVES: Record<string, Move> = {
  create: {
    weight: 12,
    sends: ["create"],
    take: (turn) =>
      create(turn, "create", turn.name, (...given) => turn.seat.client.sandboxes.create(...given)),
  },
  "create with an allow list": {
    weight: 1,
    sends: ["create", "other"],
    take: (turn) =>
      create(turn, turn.step.call, turn.name, (input, options) =>
        turn.seat.client.sandboxes.create({ ...input, network: { allow: ["a.invalid"] } }, options),
      ),
  },
  "keyed create": {
    weight: 3,
    sends: ["create"],
    take(turn) {
      const idempotencyKey = `key-${turn.step.pick % 2}`;
      return create(turn, "keyed create", idempotencyKey, (input, options) =>
        turn.seat.client.sandboxes.create({ ...input, env }, { ...options, idempotencyKey }),
      );
    },
  },
  getOrCreate: {
    weight: 8,
    sends: ["create", "resume"],
    isSentOnce: true,
    take: (turn) => getOrCreate(turn, `shared-${turn.step.pick % 2}`),
  },
  suspend: transition("suspend", 26),
  resume: transition("resume", 30),
  renew: {
    weight: 26,
    sends: ["renew"],
    take: onSandbox((turn, box) => {
      const forSeconds = LIFETIME_SECONDS * (turn.step.pick % 4) || undefined;
      return turn.call("renew", box.id, (options) => box.renew({ forSeconds }, options), {
        permits: [{ action: "renew", id: box.id, lingers: true }],
      });
    }),
  },
  destroy: { weight: 14, sends: ["destroy"], take: onSandbox(destroy) },
  inspect: {
    weight: 40,
    sends: ["read"],
    take: onSandbox((turn, box) => turn.call("inspect", box.id, (options) => box.inspect(options))),
  },
  list: {
    weight: 6,
    sends: ["list"],
    async take(turn) {
      const labels = { owner: `shared-${turn.step.pick % 2}` };
      const { sandboxes } = turn.seat.client;
      const page = await turn.call("list", labels.owner, (options) =>
        sandboxes.list({ ...options, labels }),
      );
      turn.expect(
        page?.items.every((one) => one.labels.owner === labels.owner) ?? true,
        "it lists others",
      );
    },
  },
  // It has no permit: whatever it sends on the original's client is the original's to send.
  recover: {
    weight: 8,
    sends: ["read", "list"],
    isSentOnce: true,
    async take(turn) {
      const reference = picked(turn.world.doubts, turn.step.pick);
      // With no trace to find, it would wait out the whole of reconcileSeconds.
      if (!reference || turn.world.history.orderly) return;
      await turn.call(
        "recover",
        `${reference.operation} ${reference.submission}`,
        async (options) => (await turn.seat.client.recover(reference)).wait(options),
      );
      // Otherwise a few that never arrived would be asked about for ever.
      turn.world.doubts.splice(
        0,
        Infinity,
        ...turn.world.doubts.filter(({ submission }) => submission !== reference.submission),
      );
    },
  },
};
