// One gRPC call. The SDK's own calls have no cancellation or back-pressure, and do not say whether
// a failed call was sent.
import { type ClientHttp2Stream, constants, type IncomingHttpHeaders } from "node:http2";
import { unescape } from "node:querystring";
import { Duplex } from "node:stream";
import type * as Definitions from "@boxd-sh/sdk/definitions";
import { AdapterError, type Call, unconfirmed } from "../../adapter.js";
import { failureOf, unsent } from "./errors.js";
import type { Links, Seat } from "./link.js";
import { MiB } from "./sizes.js";

/** An entry of the SDK's service definition. */
export interface Method<Request, Reply> {
  readonly name: string;
  readonly requestType: Definitions.MessageFns<Request>;
  readonly responseType: Definitions.MessageFns<Reply>;
}

export interface RpcOptions {
  /** Completes "boxd refused to …". */
  readonly what: string;
  readonly call: Call;
  /** How long the server may rightly stay silent, on top of the call's `requestSeconds`. */
  readonly holdSeconds?: number | undefined;
}

/** A flag for compression, which is never asked for, and the message's length. */
const PREFIX_BYTES = 5;
const LONGEST_MESSAGE = 64 * MiB;
const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** Takes requests and gives replies, with back-pressure. It ends only with the status OK. */
export class Rpc<Request, Reply> extends Duplex {
  /** Resolves once the call has been sent. After a failure it never settles: listen for `error`. */
  readonly sent: Promise<ClientHttp2Stream>;
  readonly #method: Method<Request, Reply>;
  readonly #options: RpcOptions;
  readonly #seat: Seat;
  #silence: NodeJS.Timeout | undefined;
  readonly #abort = (): void => void this.destroy(this.#options.call.signal.reason as Error);
  #stream: ClientHttp2Stream | undefined;
  #head: IncomingHttpHeaders = {};
  #pieces: Buffer[] = [];
  #held = 0;
  #needed = PREFIX_BYTES;
  #answered = false;

  constructor(
    links: Links,
    headers: Promise<Readonly<Record<string, string>>>,
    method: Method<Request, Reply>,
    options: RpcOptions,
  ) {
    super({ objectMode: true, highWaterMark: 2 });
    const { call, holdSeconds = 0 } = options;
    const seconds = call.requestSeconds + holdSeconds;
    this.#method = method;
    this.#options = options;
    this.#seat = links.seat(call.requestSeconds);
    const giveUp = (): void => {
      this.#seat.distrust();
      this.#lose(`no answer for ${seconds} s`);
    };
    this.#silence = setTimeout(giveUp, Math.min(seconds * 1000, LONGEST_TIMER_MS));
    call.signal.addEventListener("abort", this.#abort);
    this.sent = new Promise((resolve) => {
      this.#open(headers).then(resolve, (error: Error) => this.destroy(error));
    });
  }

  /** Frees the call from its signal and its time limit. */
  detach(): void {
    clearTimeout(this.#silence);
    this.#silence = undefined;
    this.#options.call.signal.removeEventListener("abort", this.#abort);
  }

  /** Whether the call keeps the process alive. */
  hold(holds: boolean): void {
    this.#seat.hold(holds);
  }

  override _write(request: Request, _encoding: string, done: () => void): void {
    const body = this.#method.requestType.encode(request).finish();
    const frame = Buffer.concat([Buffer.alloc(PREFIX_BYTES), body]);
    frame.writeUInt32BE(body.length, 1);
    const write = (stream: ClientHttp2Stream): void => {
      if (!this.#stream) return;
      this.#silence?.refresh();
      // The stream's `close` reports a failure, with the server's status if it sent one.
      if (stream.write(frame)) done();
      else stream.once("drain", done);
    };
    void this.sent.then(write);
  }

  override _final(done: () => void): void {
    void this.sent.then((stream) => stream.end()).then(() => done());
  }

  override _read(): void {
    this.#stream?.resume();
  }

  override _destroy(error: Error | null, done: (error: Error | null) => void): void {
    this.#release();
    done(error);
  }

  async #open(headers: Promise<Readonly<Record<string, string>>>): Promise<ClientHttp2Stream> {
    const request = {
      ...(await headers),
      ":method": "POST",
      ":path": `/boxd.api.v1.BoxdApi/${this.#method.name}`,
      "content-type": "application/grpc",
      te: "trailers",
    };
    const stream = await this.#seat.open(request).catch((error: NodeJS.ErrnoException) => {
      if (error instanceof AdapterError) throw error;
      throw unsent(this.#options.what, error.message || String(error.code));
    });
    let cause = "the connection dropped";
    const note = (fields: IncomingHttpHeaders): void => void Object.assign(this.#head, fields);
    const settle = (): void => this.#settle(stream, cause);
    this.#stream = stream
      .on("response", note)
      .on("trailers", note)
      .on("error", (error: Error) => (cause = error.message))
      .on("data", (piece: Buffer) => this.#receive(piece))
      .on("end", settle)
      .on("close", settle);
    if (this.destroyed) this.#release();
    return stream;
  }

  #receive(piece: Buffer): void {
    // Only a proxy's error page has another status, and its body is no gRPC.
    if (Number(this.#head[":status"]) !== 200 || this.destroyed) return;
    this.#silence?.refresh();
    this.#pieces.push(piece);
    this.#held += piece.length;
    if (this.#held < this.#needed) return;
    let rest = this.#pieces.length === 1 ? piece : Buffer.concat(this.#pieces);
    for (;;) {
      this.#needed = PREFIX_BYTES + (rest.length < PREFIX_BYTES ? 0 : rest.readUInt32BE(1));
      if (this.#needed > LONGEST_MESSAGE) return this.#lose("the reply is over 64 MiB");
      if (rest.length < this.#needed) break;
      this.#deliver(rest.subarray(PREFIX_BYTES, this.#needed));
      rest = rest.subarray(this.#needed);
    }
    this.#pieces = rest.length > 0 ? [rest] : [];
    this.#held = rest.length;
  }

  #deliver(message: Buffer): void {
    let reply: Reply;
    try {
      reply = this.#method.responseType.decode(message);
    } catch {
      return this.#lose("the reply could not be read");
    }
    this.#answered = true;
    if (!this.push(reply)) this.#stream?.pause();
  }

  #settle(stream: ClientHttp2Stream, cause: string): void {
    if (this.#stream !== stream) return;
    const { what } = this.#options;
    const field = (name: string): string => String(this.#head[name] ?? "");
    const status = field("grpc-status");
    this.#release();
    if (status === "0" && this.#held === 0) this.push(null);
    else if (stream.rstCode === constants.NGHTTP2_REFUSED_STREAM)
      this.destroy(unsent(what, "the server turned the stream away"));
    else if (status === "" || status === "0") {
      const http = field(":status");
      this.destroy(lost(what, ["", "200"].includes(http) ? cause : `HTTP ${http}`));
    } else {
      const message = unescape(field("grpc-message"));
      const error = failureOf(Number(status), message, field("x-boxd-error-reason"), what);
      // After output, an error is no refusal, whatever its status.
      this.destroy(this.#answered && !error.reason ? unconfirmed(error.message) : error);
    }
  }

  #lose(cause: string): void {
    this.destroy((this.#stream ? lost : unsent)(this.#options.what, cause));
  }

  #release(): void {
    const stream = this.#stream;
    this.#stream = undefined;
    this.detach();
    // Unread data would keep a closed stream, and its window, for ever.
    stream?.resume().close(constants.NGHTTP2_CANCEL);
    this.#seat.leave();
  }
}

function lost(what: string, cause: string): Error {
  return unconfirmed(`boxd did not confirm the request to ${what}: ${cause}.`);
}
