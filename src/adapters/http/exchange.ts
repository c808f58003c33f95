import type { Socket } from "node:net";
import type { Dispatcher } from "undici/index.js";
import type { AdapterError } from "../../contract/errors.js";
import { refused, unconfirmed } from "../../contract/results.js";
import type { HttpReply } from "./reply.js";
import type { Encoded, HttpRequest } from "./request.js";

export interface Bounds {
  readonly signal: AbortSignal;
  /** The longest silence, before the reply or within it. */
  readonly seconds: number;
  readonly maxBytes: number;
  readonly onData?: HttpRequest["onData"];
}

export interface Exchanged extends HttpReply {
  /** The connection itself, when the server agreed to an upgrade. */
  readonly socket?: Socket;
}

/**
 * An own getter, so that `{ ...reply }` keeps the body. It is shared, because V8 keeps what an
 * object literal's getter holds until a full collection.
 */
const lazyBody: PropertyDescriptor & ThisType<{ chunks: Buffer[] }> = {
  enumerable: true,
  get() {
    if (this.chunks.length !== 1) this.chunks = [Buffer.concat(this.chunks)];
    return this.chunks[0];
  },
};

/** A longer delay overflows `setTimeout`, which then fires at once. */
export const LONGEST_TIMER_MS = 2 ** 31 - 1;

/**
 * One request and its reply. undici calls `onRequestStart` just before it writes the first byte, so a
 * failure ahead of that proves that nothing was sent, whatever the error says.
 */
export function exchange(
  dispatcher: Dispatcher,
  what: string,
  options: Encoded["options"],
  { signal, seconds, maxBytes, onData }: Bounds,
): Promise<Exchanged> {
  signal.throwIfAborted();
  return new Promise((resolve, reject) => {
    let started: Dispatcher.DispatchController | undefined;
    let head: Pick<HttpReply, "status" | "headers"> = { status: 0, headers: {} };
    const chunks: Buffer[] = [];
    let size = 0;
    let settled = false;

    const settle = (): void => {
      settled = true;
      clearTimeout(silence);
      signal.removeEventListener("abort", abort);
    };
    const giveUp = (error: unknown): void => {
      if (settled) return;
      settle();
      reject(error);
      started?.abort(abandoned());
    };
    const fail = (cause: string): void =>
      giveUp(started ? lost(what, cause) : unreached(what, options.origin, cause));
    const abort = (): void => giveUp(signal.reason);
    const silence = setTimeout(
      () => fail(`no answer for ${seconds} s`),
      Math.min(seconds * 1000, LONGEST_TIMER_MS),
    );
    signal.addEventListener("abort", abort);

    dispatcher.dispatch(options, {
      onRequestStart(controller) {
        if (settled) controller.abort(abandoned());
        started = controller;
      },
      onRequestUpgrade(_controller, status, headers, socket) {
        if (settled) socket.destroy();
        settle();
        resolve({ what, status, headers, body: Buffer.alloc(0), socket: socket as Socket });
      },
      onResponseStart(_controller, status, headers) {
        head = { status, headers };
        silence.refresh();
      },
      onResponseData(_controller, chunk) {
        silence.refresh();
        if (onData && head.status < 300) return onData(chunk);
        size += chunk.length;
        if (size > maxBytes) return fail(`it is longer than ${maxBytes} bytes`);
        chunks.push(chunk);
      },
      onResponseEnd() {
        settle();
        resolve(Object.defineProperty({ what, ...head, chunks }, "body", lazyBody) as never);
      },
      onResponseError: (_controller, error) => fail(describe(error)),
    });
  });
}

function abandoned(): Error {
  return new Error("The request was abandoned.");
}

function lost(what: string, cause: string): AdapterError {
  return unconfirmed(`The reply to ${what} was lost (${cause}).`);
}

export function unreached(what: string, origin: string, cause: string): AdapterError {
  const message = `${what} was not sent, because ${origin} could not be reached (${cause}).`;
  return refused("UNAVAILABLE", message, { retryable: true });
}

/** When every address of a host refuses, Node's error has a code and no message. */
export function describe({ message, code }: NodeJS.ErrnoException): string {
  return message || (code ?? "no reason given");
}
