// Daytona's event socket: Socket.IO over a WebSocket, which pushes every change in the organization.
import type { ChannelStream } from "../../adapter.js";
import type { Api } from "./api.js";
import { hasFailed } from "./records.js";
import { replies, type WireChange } from "./wire.js";

/** Shorter than the 25 s between the server's pings, so an idle client has none to answer. */
const LINGER_MS = 20_000;
const OPEN_SECONDS = 5;

// A frame opens with a digit for the transport, and another for the kind of message.
const OPEN = "0";
const PING = "2";
const PONG = "3";
const CONNECT = "40";
const EVENT = "42";

/** The end of one sandbox's transition, as the socket tells it. */
export interface Expectation {
  /** Resolves when it is heard or can no longer be, and after `ms` at the latest. */
  within(ms: number): Promise<WireChange | undefined>;
  cancel(): void;
}

/** Opens when it is needed and closes soon after. It only saves reads: any event may be missed. */
export class Events {
  readonly #api: Api;
  readonly #apiKey: string;
  /** By a sandbox's id or name. */
  readonly #listeners = new Map<string, (change?: WireChange) => void>();
  #ready: Promise<void> | undefined;
  #linger: NodeJS.Timeout | undefined;
  #socket: ChannelStream | undefined;

  constructor(api: Api, apiKey: string) {
    this.#api = api;
    this.#apiKey = apiKey;
  }

  get isInUse(): boolean {
    return this.#ready !== undefined;
  }

  /** Never rejects. An attempt that fails is not made again while the socket stays in demand. */
  open(): Promise<void> {
    this.#linger ??= setTimeout(() => this.close(), LINGER_MS).unref();
    if (this.#socket) this.#linger.refresh();
    return (this.#ready ??= this.#connect().catch(() => {}));
  }

  /** Listens for a sandbox to reach `goal` or to fail. Call it before sending the request. */
  expect(idOrName: string, goal: "started" | "destroyed"): Expectation {
    let change: WireChange | undefined;
    let end = (): void => {};
    const ended = new Promise<void>((resolve) => (end = resolve));
    const listener = (heard?: WireChange): void => {
      if (heard && heard.state !== goal && !hasFailed(heard)) return;
      change ??= heard;
      if (this.#listeners.get(idOrName) === listener) this.#listeners.delete(idOrName);
      end();
    };
    if (this.#socket) this.#listeners.set(idOrName, listener);
    else end();
    return {
      async within(ms) {
        let timer: NodeJS.Timeout | undefined;
        await Promise.race([ended, new Promise((resolve) => (timer = setTimeout(resolve, ms)))]);
        clearTimeout(timer);
        return change;
      },
      cancel: () => listener(),
    };
  }

  close(): void {
    clearTimeout(this.#linger);
    this.#socket?.destroy();
    this.#ready = this.#linger = this.#socket = undefined;
    for (const listener of this.#listeners.values()) listener();
  }

  async #connect(): Promise<void> {
    const signal = AbortSignal.timeout(OPEN_SECONDS * 1000);
    const call = { signal, requestSeconds: OPEN_SECONDS, reconcileSeconds: 0 };
    const socket = await this.#api.openEventSocket(call);
    const timer = setTimeout(() => socket.destroy(), OPEN_SECONDS * 1000);
    await new Promise<void>((resolve) => {
      socket.on("data", (message: string | Buffer) => {
        const frame = String(message);
        if (frame.startsWith(EVENT)) this.#hear(frame.slice(EVENT.length));
        else if (frame === PING) socket.write(PONG);
        else if (frame.startsWith(OPEN))
          socket.write(CONNECT + JSON.stringify({ token: this.#apiKey }));
        else if (!frame.startsWith(CONNECT)) socket.destroy();
        else {
          this.#socket = socket;
          socket.unref?.();
          resolve();
        }
      });
      socket.once("close", () => {
        if (this.#socket === socket) this.close();
        resolve();
      });
    });
    clearTimeout(timer);
  }

  #hear(payload: string): void {
    if (this.#listeners.size === 0 || !payload.startsWith('["sandbox.state.updated"')) return;
    let change: WireChange;
    try {
      [, { sandbox: change }] = replies.event.parse(JSON.parse(payload));
    } catch {
      return;
    }
    (this.#listeners.get(change.id) ?? this.#listeners.get(change.name ?? ""))?.(change);
  }
}
