// The kit's faults, as they look over gRPC.
import { fromTheFuture, HTML_PAGE, OVERSIZED_BYTES } from "../kit/garble.js";
import type { Garbling, RequestFault } from "../kit/types.js";
import { type Code, Status } from "./protocol.js";

export type Message = Readonly<Record<string, unknown>>;

/** One call, from the network's side. */
export interface Line {
  encode(message: Message): Uint8Array;
  sendHeaders(): void;
  /** Resolves once the client has room for more, or has gone. */
  send(bytes: Uint8Array): Promise<void>;
  end(status?: Status): void;
  /** Destroys the connection, and with it every other call that shares it. */
  drop(): void;
}

const CODES_BY_HTTP_STATUS: Readonly<Record<number, keyof typeof Code>> = {
  401: "UNAUTHENTICATED",
  402: "RESOURCE_EXHAUSTED",
  403: "PERMISSION_DENIED",
  404: "NOT_FOUND",
  408: "DEADLINE_EXCEEDED",
  409: "FAILED_PRECONDITION",
  412: "FAILED_PRECONDITION",
  429: "RESOURCE_EXHAUSTED",
  501: "UNIMPLEMENTED",
  502: "UNAVAILABLE",
  503: "UNAVAILABLE",
  504: "DEADLINE_EXCEEDED",
};

export function refusalFor({ status, message, code }: RequestFault & { kind: "refuse" }): Status {
  const name = CODES_BY_HTTP_STATUS[status] ?? (status < 500 ? "INVALID_ARGUMENT" : "INTERNAL");
  const usual = { 402: "quota exceeded", 429: "rate limit exceeded" }[status];
  return new Status(name, message ?? usual ?? "the request was refused", code);
}

/** Takes a handler's replies, and then its final status. */
export interface Delivery {
  reply(message: Message): Promise<void> | void;
  finish(status: Status | undefined): Promise<void> | void;
}

const ignore = (): void => {};

export function deliveryFor(line: Line, fault: RequestFault | undefined): Delivery {
  switch (fault?.kind) {
    case "drop-after":
      return { reply: ignore, finish: () => line.drop() };
    case "hang":
      if (fault.stage === "headers") line.sendHeaders();
      return { reply: ignore, finish: ignore };
    case "end-early":
      // Any frame carries an exit code, by default 0, so the SDK reports this as a success.
      return { reply: ignore, finish: () => line.send(line.encode({})).then(() => line.end()) };
    case "cut":
      return cutting(line, fault.afterBytes);
    case "garble":
      return garbling(line, fault.as ?? "truncated");
    default:
      return {
        reply: (message) => line.send(line.encode(message)),
        finish: (status) => line.end(status),
      };
  }
}

/** gRPC delivers only whole messages, so only a stream of `data` messages can be cut part-way. */
function cutting(line: Line, afterBytes: number | undefined): Delivery {
  let left = afterBytes;
  line.sendHeaders();
  return {
    async reply(message) {
      if (!(message.data instanceof Uint8Array) || left === 0) return;
      left ??= message.data.length >>> 1;
      const data = message.data.subarray(0, left);
      left -= data.length;
      await line.send(line.encode({ ...message, data }));
    },
    // Drops only at the end, since a drop can kill the command and this fault promises that it ran.
    finish: () => new Promise(setImmediate).then(() => line.drop()),
  };
}

function garbling(line: Line, as: Garbling): Delivery {
  // A gRPC client sees a web page as a call that ended without a status of its own.
  if (as === "html")
    return { reply: ignore, finish: () => line.end(new Status("UNKNOWN", HTML_PAGE.trim())) };
  const damage = (message: Message): Uint8Array => {
    if (as === "unknown-state") return line.encode(withUnknownStates(message));
    const body = line.encode(message);
    if (as === "truncated") {
      const announced = unknownField(body.length + 1);
      return Buffer.concat([announced, body.subarray(0, body.length >>> 1)]);
    }
    const extra = as === "oversized" ? OVERSIZED_BYTES : 8;
    return Buffer.concat([body, unknownField(extra), Buffer.alloc(extra)]);
  };
  return { reply: (message) => line.send(damage(message)), finish: (status) => line.end(status) };
}

/** The tag and length of field 999, which no message has. */
function unknownField(length: number): Uint8Array {
  const varint = (n: number): number[] => (n < 128 ? [n] : [(n & 127) | 128, ...varint(n >>> 7)]);
  return Uint8Array.from([...varint((999 << 3) | 2), ...varint(length)]);
}

function withUnknownStates(message: Message): Message {
  const change = (record: unknown): unknown => fromTheFuture(record, "unknown-state");
  const fields = Object.entries(change(message) as Message).map(
    ([key, field]): [string, unknown] => {
      if (key === "labels") return [key, field];
      return [key, Array.isArray(field) ? field.map(change) : change(field)];
    },
  );
  return Object.fromEntries(fields);
}
