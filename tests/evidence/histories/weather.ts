const TICK_MS = 250;
/** A pause this long makes healthy requests time out. */
const STALL_MS = 750;

let tickedAt = performance.now();
let stalledAt = -Infinity;
const tick = () => {
  const now = performance.now();
  if (now - tickedAt > TICK_MS + STALL_MS) stalledAt = now;
  tickedAt = now;
};
setInterval(tick, TICK_MS).unref();

/** How long ago this process last went without a turn, as on an overloaded machine. */
export function secondsSinceStall() {
  tick();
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
