// Writes, signals and the like. Each has an identity that the supervisor applies once, so after a
// lost reply the way to learn whether one arrived is to ask for it again.
import type { Call } from "../../contract/call.js";
import { AdapterError } from "../../contract/errors.js";
import { refused, unconfirmed } from "../../contract/results.js";
import { isRefusal, mayPass, pause } from "../retry.js";
import { MiB, randomId } from "../script.js";
import type { Helper, Request } from "./helper.js";
import type { Reply } from "./replies.js";

/** How long one write waits in the guest for room in the queue. */
const HOLD_SECONDS = 10;
const PIECE_BYTES = 4 * MiB;

const REFUSALS: Partial<Record<Reply["answer"], string>> = {
  closed: 'its stdin is closed. Start it with stdin: "pipe", and close that last',
  ended: "it has exited",
  lost: "it is gone",
};

export async function control(
  helper: Helper,
  request: Omit<Request, "holdSeconds">,
  call: Call,
): Promise<void> {
  const words = [randomId(), ...request.words];
  /** Set while an attempt may have arrived unseen. */
  let giveUpAt: number | undefined;
  let holdSeconds = request.verb === "write" ? HOLD_SECONDS : 0;
  for (let attempt = 0; ; attempt += 1) {
    let reply: Reply;
    try {
      reply = await helper.ask({ ...request, words, holdSeconds }, call);
    } catch (error) {
      if (call.signal.aborted || (isRefusal(error) && giveUpAt === undefined)) throw error;
      giveUpAt ??= performance.now() + call.reconcileSeconds * 1000;
      if (!mayPass(error) || performance.now() >= giveUpAt) throw inDoubt(request);
      // The request may have been cut for lasting.
      holdSeconds = 0;
      await pause(attempt, error, call);
      continue;
    }
    if (reply.answer === "lost" && giveUpAt !== undefined) throw inDoubt(request);
    if (reply.answer !== "full") return conclude(request, reply);
    giveUpAt = undefined;
    if (holdSeconds === 0) await pause(attempt, undefined, call);
  }
}

/** Large input goes in pieces, each once the queue has room for it. */
export async function write(
  helper: Helper,
  id: string,
  bytes: Uint8Array,
  call: Call,
): Promise<void> {
  let sent = 0;
  try {
    do {
      const piece = bytes.subarray(sent, sent + PIECE_BYTES);
      const { uploads, inline } = await helper.stage(piece, true, call);
      await control(helper, { id, verb: "write", words: [uploads, piece.length], inline }, call);
      sent += piece.length;
    } while (sent < bytes.length);
  } catch (error) {
    if (sent === 0 || !isRefusal(error)) throw error;
    const message = `${error.message} The first ${sent} bytes had been queued.`;
    throw new AdapterError(error.code, message, { effect: "partial", retryable: false });
  }
}

function conclude({ id, verb }: Pick<Request, "id" | "verb">, { answer }: Reply): void {
  if (answer === "done") return;
  const cannot = `Cannot ${verb === "write" ? "write to" : verb} process ${id}`;
  if (answer === "absent")
    throw refused("NOT_FOUND", `${cannot}: the sandbox has no record of it.`);
  const why = REFUSALS[answer];
  throw why
    ? refused("CONFLICT", `${cannot}: ${why}.`)
    : refused("UNAVAILABLE", `${cannot}: the input did not arrive whole. Try again.`);
}

function inDoubt({ id, verb }: Pick<Request, "id" | "verb">): AdapterError {
  return unconfirmed(`Process ${id} may or may not have got the ${verb}: its reply was lost.`);
}
