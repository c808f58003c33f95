// The way to one sandbox's helper: by a channel where there is one, and otherwise by single requests.
import { createHash, randomBytes } from "node:crypto";
import { setImmediate } from "node:timers/promises";
import * as z from "zod";
import type { Call } from "../contract/call.js";
import type { Identity } from "../contract/guest.js";
import { parseReply } from "../contract/results.js";
import { type Channel, type Message, UnsentError } from "./channel.js";
import { connectStdio, connectWebSocket } from "./connect.js";
import { errorFor, type Explain, failureSchema, NoPythonError } from "./failures.js";
import { damaged, type Frame, joined, MOST_FRAME_BYTES } from "./frames.js";
import { type Lane, Lanes } from "./lanes.js";
import { Requests } from "./requests.js";
import { BRIEF_SECONDS, holdFor } from "./script.js";
import type { GuestChannel, GuestTransport } from "./transport.js";

/** Room in a request's output for the heads of its replies and a login profile's noise. */
const SLACK_BYTES = 256 * 1024;

export interface Request {
  /** A module of runtime/ and a name in its `CALLS`, such as "jobs.look". */
  readonly name: string;
  readonly args?: object | undefined;
  readonly body?: Uint8Array | undefined;
  readonly identity?: Identity | undefined;
  /** How long the helper may wait for news. A single request may allow less. */
  readonly holdSeconds?: number | undefined;
  /** How long the work itself may take, if that is more than a moment. */
  readonly seconds?: number | undefined;
  /** Never shares a connection with a small call, so that it holds none up. */
  readonly bulk?: boolean | undefined;
  /** Replaces `args` if a channel is idle, which the call then takes as bulk. */
  readonly argsIfAlone?: object | undefined;
  /** Stays out of a script that the provider keeps. */
  readonly isPrivate?: boolean | undefined;
  /**
   * The caller has a shell fallback, so if the image is known to lack Python this fails at once.
   */
  readonly hasShellPath?: boolean | undefined;
  readonly explain?: Explain | undefined;
}

/** A class, because V8 keeps what an object literal's getter holds until a full collection. */
export class Reply {
  constructor(
    readonly value: unknown,
    /** The body as it arrived, with nothing copied. */
    readonly pieces: readonly Buffer[],
  ) {}

  get body(): Buffer {
    return joined(this.pieces);
  }
}

const replyHead = z.object({ value: z.unknown().optional(), error: failureSchema.optional() });
const portReply = z.object({ value: z.int().positive() });

/** A claim has room for this much of a fingerprint. */
export const shortFingerprint = (fingerprint: string): string => fingerprint.slice(0, 16);

function messageFor({ name, args, body, identity }: Request, hold: number): Message {
  const fingerprint = identity?.fingerprint && shortFingerprint(identity.fingerprint);
  const { id, sender } = identity ?? {};
  return { head: { name, args, hold, id, fingerprint, sender }, body };
}

export class Link {
  readonly transport: GuestTransport;
  /** The longest body that a reply may have, whatever carries it. */
  readonly replyBytes: number;
  readonly #route: GuestChannel | undefined;
  readonly #requests: Requests;
  readonly #lanes = new Lanes();
  readonly #token = randomBytes(24);
  #lacksPython = false;
  #isClosed = false;

  constructor(transport: GuestTransport) {
    this.transport = transport;
    const inOutput = Math.floor((transport.limits.outputBytes * 3) / 4) - SLACK_BYTES;
    this.replyBytes = Math.min(inOutput, MOST_FRAME_BYTES);
    this.#route = process.env.BEACHSIDE_CHANNEL === "off" ? undefined : transport.channel;
    this.#requests = new Requests(transport);
  }

  /** Whether calls can expect a channel. */
  get hasChannel(): boolean {
    return this.#route !== undefined && !this.#lanes.isBlocked;
  }

  /** Whether the last call found no Python in the image. */
  get lacksPython(): boolean {
    return this.#lacksPython;
  }

  /** Sends a call once. If its reply is lost, this throws with `effect: "unknown"`. */
  async ask(request: Request, call: Call): Promise<Reply> {
    if (this.#lacksPython && request.hasShellPath) throw new NoPythonError();
    const { head, pieces } = await this.#carry(request, call).catch((error: unknown) => {
      this.#lacksPython ||= error instanceof NoPythonError;
      throw error;
    });
    this.#lacksPython = false;
    const { value, error } = parseReply(replyHead, head, request.name);
    if (error) throw errorFor(error, request.explain);
    return new Reply(value, pieces);
  }

  /** Starts the helper and opens the channel, so that the next call waits for neither. */
  async warm(call: Call): Promise<void> {
    await this.#open(this.#lanes.take(), call);
    await this.ask({ name: "jobs.prepare" }, call);
  }

  stayWarm(onLost: () => void): (() => void) | undefined {
    return this.#lanes.take().channel?.hold(onLost);
  }

  /** Lets open calls finish. Later ones go by single requests. */
  close(): void {
    this.#isClosed = true;
    this.#lanes.close();
  }

  async #carry(request: Request, call: Call): Promise<Frame> {
    const { holdSeconds = 0, isPrivate = false, argsIfAlone } = request;
    const isAlone = argsIfAlone !== undefined && (await this.#lanes.isAlone());
    const framed = isAlone ? { ...request, args: argsIfAlone, bulk: true } : request;
    let lane = this.#lanes.take(framed.bulk);
    // A WebSocket takes three round trips to open, so only bulk calls wait for one.
    if (!lane.channel && (request.bulk || this.#route?.over === "stdio")) {
      await this.#open(lane, call);
      lane = this.#lanes.take(framed.bulk);
    }
    try {
      if (lane.channel) return await lane.channel.ask(messageFor(framed, holdSeconds), call);
    } catch (error) {
      // Nobody wants the reply, which could keep a slow line full for minutes.
      if (isAlone && call.signal.aborted && lane.channel?.isBusy) lane.channel.close();
      if (!(error instanceof UnsentError)) throw error;
    } finally {
      this.#lanes.left(lane);
    }

    const hold = holdFor(this.transport, holdSeconds, call);
    const dials = this.#route?.over === "websocket" && this.#mayOpen(lane) && !lane.isOpening;
    const messages = [messageFor(request, hold), ...(dials ? [this.#askForPort()] : [])];
    const seconds = request.seconds ?? (request.bulk ? BRIEF_SECONDS : undefined);
    const delivery = { holdSeconds: hold, seconds, isPrivate };
    const [reply, port] = await this.#requests.exchange(messages, delivery, call);
    // Later, because a sandbox that was made for one command is about to be destroyed.
    const dial = (opening: Call): Promise<Channel> =>
      setImmediate(undefined, { signal: opening.signal }).then(() => this.#dial(port, opening));
    if (port && this.#mayOpen(lane)) void lane.open(dial, call);
    if (!reply) throw damaged();
    return reply;
  }

  #mayOpen(lane: Lane): boolean {
    return !this.#isClosed && !lane.isBlocked;
  }

  async #open(lane: Lane, call: Call): Promise<void> {
    const route = this.#route;
    if (!route || !this.#mayOpen(lane)) return;
    const connect = async (opening: Call): Promise<Channel> => {
      if (route.over === "stdio")
        return connectStdio(this.transport, route, () => lane.block(), opening);
      const delivery = { holdSeconds: 0, isPrivate: false };
      const [port] = await this.#requests.exchange([this.#askForPort()], delivery, opening);
      return this.#dial(port, opening);
    };
    call.signal.throwIfAborted();
    await this.#lanes.wait(lane, lane.open(connect, call), call.signal);
  }

  /** Only the token's hash, since a script can be read by others and may be kept. */
  #askForPort(): Message {
    const hash = createHash("sha1").update(this.#token).digest("hex");
    return messageFor({ name: "websocket.listen", args: { hash } }, 0);
  }

  async #dial(reply: Frame | undefined, call: Call): Promise<Channel> {
    const { value: port } = parseReply(portReply, reply?.head, "a request for the helper's port");
    if (this.#route?.over !== "websocket") throw damaged();
    return connectWebSocket(this.#route, port, this.#token, call);
  }
}
