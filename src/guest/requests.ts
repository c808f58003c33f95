// Carries frames in single requests, for a sandbox that has no channel open.
import type { Call } from "../contract/call.js";
import { bundle, enter, FIND_PYTHON } from "./bundle.js";
import type { Message } from "./channel.js";
import { NoPythonError } from "./failures.js";
import { damaged, encodeFrame, type Frame, FrameReader } from "./frames.js";
import { runHeld, runScript, uploadScratch } from "./script.js";
import type { GuestTransport } from "./transport.js";

/** Room in a script for the prelude and the entry. */
const WRAPPER_BYTES = 12_000;
/** Within the ten minutes for which an idle helper stays. */
const HELPER_STAYS_MS = 540_000;

export interface Delivery {
  readonly holdSeconds: number;
  /** Set if the work, or its reply's journey, may take more than a moment. */
  readonly seconds?: number | undefined;
  readonly isPrivate: boolean;
}

export class Requests {
  readonly #transport: GuestTransport;
  #helperSeenAt = -Infinity;

  constructor(transport: GuestTransport) {
    this.#transport = transport;
  }

  /** Gives a reply for each message, in the same order. */
  async exchange(messages: readonly Message[], delivery: Delivery, call: Call): Promise<Frame[]> {
    const transport = this.#transport;
    const { holdSeconds, seconds } = delivery;
    const frames = Buffer.concat(
      messages.flatMap(({ head, body }, id) => encodeFrame(id, head, body)),
    );
    const code = (): string => bundle().code.toString("base64");
    let brought = performance.now() - this.#helperSeenAt > HELPER_STAYS_MS ? code() : "";
    let uploads: string[] | undefined;
    for (;;) {
      const room = ((transport.limits.scriptBytes - WRAPPER_BYTES - brought.length) * 3) / 4;
      if (frames.length > room || (delivery.isPrivate && transport.recordsScripts))
        uploads ??= await uploadScratch(transport, frames, call);
      const input = `${brought}:${uploads ? "" : frames.toString("base64")}`;
      // entry.py prints "frames" before it does anything, so a bare "no-python" proves no effect.
      const relay = `printf %s '${input}' | (${enter(transport, "request", ...(uploads ?? []))})`;
      const discard = uploads ? `rm -f ${uploads.join(" ")};` : "";
      const body = `${FIND_PYTHON} && ${relay} || { ${discard} echo no-python; }`;
      const { words, attachments } = await (seconds === undefined
        ? runHeld(transport, body, holdSeconds, call)
        : runScript(transport, body, holdSeconds + seconds, call));
      if (words[0] === "no-python") throw new NoPythonError();
      const [replies] = attachments;
      if (replies) {
        this.#helperSeenAt = performance.now();
        const found = [...new FrameReader().read(replies)].sort((a, b) => a.id - b.id);
        if (found.length !== messages.length) throw damaged();
        return found;
      }
      // No helper was running, so nothing was done. Try again with the helper's code.
      if (brought) throw damaged();
      brought = code();
    }
  }
}
