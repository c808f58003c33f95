// The HTTP/2 connections under boxd's RPCs.
import { once } from "node:events";
import {
  type ClientHttp2Session,
  type ClientHttp2Stream,
  connect,
  type OutgoingHttpHeaders,
} from "node:http2";
import { dial } from "../../adapter.js";
import { MiB } from "./sizes.js";

/** A dropped connection fails every call on it, so few share one. */
const CALLS_PER_LINK = 4;
/** How much of one stream may be on its way, or waiting for a slow reader. */
const WINDOW_BYTES = 2 * MiB;

/** One call's share of a connection. */
export interface Seat {
  /** Rejects if the connection could not be made. Nothing has then been sent. */
  open(headers: OutgoingHttpHeaders): Promise<ClientHttp2Stream>;
  /** Whether the call keeps the process alive, as it does at first. */
  hold(holds: boolean): void;
  /** Keeps later calls off this connection, which may have gone silent. */
  distrust(): void;
  leave(): void;
}

class Link {
  readonly #seats = new Set<Seat>();
  readonly #holders = new Set<Seat>();
  readonly #ended = new AbortController();
  readonly #ready: Promise<ClientHttp2Session>;
  readonly #watchdog: NodeJS.Timeout;
  #session: ClientHttp2Session | undefined;
  #trusted = true;
  /** The handshake, and then each ping, must be answered by the watchdog's next round. */
  #awaitsAnswer = true;

  constructor(endpoint: URL, silenceSeconds: number, onEnd: () => void) {
    this.#ended.signal.addEventListener("abort", onEnd);
    // After the poll for IO, so that a stalled event loop does not pass for a silent server.
    const round = (): void => void setImmediate(() => this.#check());
    this.#watchdog = setInterval(round, Math.min(silenceSeconds * 1000, 2 ** 31 - 1)).unref();
    this.#ready = this.#connect(endpoint);
    this.#ready.catch((error: Error) => this.end(error));
  }

  get hasRoom(): boolean {
    const allowed = this.#awaitsAnswer ? undefined : this.#session?.remoteSettings;
    const most = Math.min(CALLS_PER_LINK, allowed?.maxConcurrentStreams ?? Infinity);
    return this.#trusted && !this.#session?.destroyed && this.#seats.size < most;
  }

  seat(): Seat {
    const seat: Seat = {
      open: async (headers) => (await this.#ready).request(headers),
      hold: (holds) => {
        if (holds && this.#seats.has(seat)) this.#holders.add(seat);
        else this.#holders.delete(seat);
        if (this.#holders.size > 0) this.#session?.ref();
        else this.#session?.unref();
      },
      distrust: () => void (this.#trusted = false),
      leave: () => {
        this.#seats.delete(seat);
        seat.hold(false);
        if (!this.#trusted && this.#seats.size === 0) this.end();
      },
    };
    this.#seats.add(seat);
    seat.hold(true);
    return seat;
  }

  end(reason = new Error("the connection was closed")): void {
    clearInterval(this.#watchdog);
    this.#ended.abort(reason);
    this.#session?.destroy(reason);
  }

  /**
   * Waits for the server's settings, so that no request is sent to a relay that accepts and then
   * resets.
   */
  async #connect(endpoint: URL): Promise<ClientHttp2Session> {
    const { signal } = this.#ended;
    const socket = await dial(endpoint, { signal, alpn: ["h2"] });
    this.#ended.signal.addEventListener("abort", () => socket.destroy());
    const session = connect(endpoint, {
      createConnection: () => socket,
      settings: { initialWindowSize: WINDOW_BYTES },
      // In megabytes. The windows are what bounds memory, and passing this resets streams.
      maxSessionMemory: 1024,
    });
    this.#session = session
      .on("error", (error: Error) => this.end(error))
      .on("close", () => this.end())
      .on("goaway", () => (this.#trusted = false));
    await once(session, "remoteSettings", { signal }).catch(() => Promise.reject(signal.reason));
    session.setLocalWindowSize(CALLS_PER_LINK * WINDOW_BYTES);
    if (this.#holders.size === 0) session.unref();
    this.#awaitsAnswer = false;
    return session;
  }

  /** Pings a busy connection. Closes an unused one, since a NAT may drop it silently. */
  #check(): void {
    if (this.#ended.signal.aborted || this.#seats.size === 0) return this.end();
    if (this.#awaitsAnswer) return this.end(new Error("the connection went silent"));
    if (this.#session?.closed || this.#session?.destroyed) return;
    this.#awaitsAnswer = true;
    this.#session?.ping(() => (this.#awaitsAnswer = false));
  }
}

/** Dials whenever no connection has room, so that calls work as soon as an outage ends. */
export class Links {
  readonly #endpoint: URL;
  readonly #links = new Set<Link>();

  constructor(endpoint: URL) {
    this.#endpoint = endpoint;
  }

  seat(silenceSeconds: number): Seat {
    for (const link of this.#links) if (link.hasRoom) return link.seat();
    const link: Link = new Link(this.#endpoint, silenceSeconds, () => this.#links.delete(link));
    this.#links.add(link);
    return link.seat();
  }

  close(): void {
    for (const link of this.#links) link.end();
  }
}
