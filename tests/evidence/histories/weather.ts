import { setImmediate as nextTurn } from "node:timers/promises";

const TICK_MS = 250;
/** The clients, the relay and the simulator share one event loop, and each hop takes a turn of it. */
const TURNS_PER_REQUEST = 6;
/** If that many turns take this long, healthy requests time out. */
const STALL_MS = 750;

let dueAt = performance.now() + TICK_MS;
let stalledAt = -Infinity;

function noteStall() {
  if (performance.now() - dueAt > STALL_MS) stalledAt = performance.now();
}

async function timeTurns() {
  for (let turn = 0; turn < TURNS_PER_REQUEST; turn++) await nextTurn();
  noteStall();
  dueAt = performance.now() + TICK_MS;
  ticker.refresh();
}
const ticker = setTimeout(() => void timeTurns(), TICK_MS).unref();

/** How long ago this process was last too slow to carry a request, as on an overloaded machine. */
export function secondsSinceStall() {
  noteStall();
  return (performance.now() - stalledAt) / 1000;
}

/** When the network, or the provider behind it, last misbehaved. */
export class Weather {
  /** Nothing can tell a provider that keeps saying 404 from one that has lost the resource. */
  hasSaid404 = false;
  #badUntil = -Infinity;

  get calmSeconds() {
    return (performance.now() - this.#badUntil) / 1000;
  }

  badFor(ms: number) {
    this.#badUntil = Math.max(this.#badUntil, performance.now() + ms);
  }
}
