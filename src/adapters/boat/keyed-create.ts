// Beachside's idempotency key is free once its sandbox is gone. Boat's is held for 24 hours
// regardless.
import { setTimeout } from "node:timers/promises";
import { type Call, refused, unconfirmed } from "../../adapter.js";
import type { BoatApi, CreateBody } from "./api.js";
import type { WireSandbox } from "./wire.js";

/** How many sandboxes one key can name, one after another, within Boat's 24 hours. */
const GENERATIONS = 500;
/** Time for another client's create to show in the list. */
const LIST_LAG_MS = 1000;

/**
 * Takes the first of a fixed series of Boat keys that no dead sandbox holds. Racing processes walk
 * the same series, so Boat hands them the same sandbox.
 */
export async function createKeyed(
  api: BoatApi,
  submission: string,
  body: CreateBody,
  find: () => Promise<WireSandbox | null>,
  call: Call,
): Promise<WireSandbox> {
  let waited: Promise<void> | undefined;
  for (let generation = 0; generation < GENERATIONS; generation += 1) {
    const key = generation === 0 ? submission : `${submission}.${generation}`;
    const named = await api.createOrJoin(key, body, call);
    if (named === "deleted") continue;
    // The key was used with another body, and Boat does not name that sandbox, so look it up.
    if (named === "taken")
      await (waited ??= setTimeout(LIST_LAG_MS, undefined, { signal: call.signal }));
    const live = named === "taken" ? await find() : await confirm(api, named.id, call);
    if (live) return live;
  }
  throw refused(
    "CAPACITY",
    `This key has named ${GENERATIONS} sandboxes in 24 hours, and Boat still remembers them. Use another key.`,
  );
}

/**
 * Boat's replay of a create may name a deleted sandbox. Absence is read twice, because a false
 * "gone" would make a duplicate.
 */
async function confirm(api: BoatApi, id: string, call: Call): Promise<WireSandbox | null> {
  try {
    return (await api.sandbox(id, call)) ?? (await api.sandbox(id, call));
  } catch {
    throw unconfirmed(`Boat answered the create with sandbox ${id}, which could not be read.`);
  }
}
