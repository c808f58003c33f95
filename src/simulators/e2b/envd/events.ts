import { PassThrough } from "node:stream";
import type { HttpContext } from "../../kit/http.js";
import { frame, lastFrame, STREAM_HEADERS, webStreamOf } from "./connect.js";
import type { Program, Reader } from "./program.js";

/** About 64 chunks. */
const MOST_WAITING_BYTES = 3 * 2 ** 20;
/** Frames are split inside their length field, so that a client must join the parts. */
const SPLIT_AT = 3;

/** A start event, then only the output that comes while it is attached, then the end. */
export function eventsOf(c: HttpContext, program: Program, legMs: number): Response {
  const { outgoing } = c.env;
  const body = new PassThrough();
  const quietSeconds = Number(c.req.header("keepalive-ping-interval")) || 90;
  const keepAlive = setInterval(() => reader.send({ keepalive: {} }), quietSeconds * 1000).unref();
  // Timers of one length fire in the order in which they were set.
  const later = (step: () => void): unknown => (legMs > 0 ? setTimeout(step, legMs) : step());
  let waiting = 0;

  const reader: Reader = {
    get isFull() {
      return waiting > MOST_WAITING_BYTES;
    },
    send(event) {
      const bytes = frame({ event });
      waiting += bytes.length;
      keepAlive.refresh();
      later(() => {
        body.write(bytes.subarray(0, SPLIT_AT));
        body.write(bytes.subarray(SPLIT_AT), () => {
          waiting -= bytes.length;
          program.flow();
        });
      });
    },
  };
  const detach = (last?: Buffer): void => {
    if (!program.readers.delete(reader)) return;
    clearInterval(keepAlive);
    program.flow();
    later(() => body.end(last));
  };

  reader.send({ start: { pid: program.pid } });
  program.readers.add(reader);
  program.flow();
  void program.ended.then((end) => {
    if (program.readers.has(reader)) reader.send({ end });
    detach(lastFrame());
  });
  outgoing.once("close", () => detach());
  // Only a whole reply can be garbled, and a channel's never ends by itself.
  const { fault, action } = c.get("request");
  if (outgoing.destroyed || fault === "end-early" || (fault === "garble" && action !== "exec"))
    detach(lastFrame());
  const stream = webStreamOf(body.on("error", () => {}));
  return new Response(stream, { headers: STREAM_HEADERS });
}
