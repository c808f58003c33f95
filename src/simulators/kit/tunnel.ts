// An upgraded connection, passed through to a guest.
import type { Duplex } from "node:stream";

/** How much may be on its way in one direction before the sender is held back. */
const WINDOW_BYTES = 16 * 2 ** 20;

/** Joins two streams until either ends. Each byte takes `legMs`, as a request or a reply does. */
export function splice(client: Duplex, guest: Duplex, legMs: number): void {
  carry(client, guest, legMs);
  carry(guest, client, legMs);
}

function carry(from: Duplex, to: Duplex, legMs: number): void {
  // Timers of one length fire in the order in which they were set.
  const later = (step: () => void): unknown => (legMs > 0 ? setTimeout(step, legMs) : step());
  let travelling = 0;
  from.on("data", (chunk: Buffer) => {
    travelling += chunk.length;
    if (travelling > WINDOW_BYTES) from.pause();
    later(() =>
      to.write(chunk, () => {
        travelling -= chunk.length;
        if (travelling <= WINDOW_BYTES) from.resume();
      }),
    );
  });
  from.on("error", () => {}).once("end", () => from.destroy());
  from.once("close", () => later(() => to.end(() => to.destroy())));
  if (from.destroyed) to.destroy();
}
