import type { Duplex } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { BeachsideError } from "../../contract/errors.js";
import { parse } from "../../contract/parse.js";
import { Clock } from "./clock.js";
import { Connections } from "./connections.js";
import { Faults } from "./faults.js";
import { Guests } from "./guests.js";
import { faultSchema, type KitSettings } from "./options.js";
import { RateWindow } from "./rate-limit.js";
import { Transitions } from "./transitions.js";
import type {
  Fault,
  Outside,
  RequestFault,
  Simulator,
  SimulatorAction,
  SimulatorEffect,
  SimulatorRequest,
} from "./types.js";

/** What a provider's simulator adds to the kit. */
export interface Provider<Config> extends Pick<
  Simulator<Config>,
  "url" | "apiKey" | "adapter" | "resources"
> {
  readonly outside: Omit<Outside, "hold">;
  /** Ends whatever the kit does not know of. Runs after connections drop, before guests end. */
  readonly close?: () => void | Promise<void>;
}

/** All that the simulators have in common, whatever protocol they speak. */
export class Kit {
  readonly settings: KitSettings;
  readonly clock = new Clock((error) => (this.#failure ??= error));
  readonly connections = new Connections();
  readonly transitions: Transitions;
  readonly guests: Guests;
  /** The names that a fault's `operation` may have. While it is empty, any is accepted. */
  readonly operations = new Set<string>();
  readonly #faults = new Faults();
  readonly #channels = new Set<Duplex>();
  readonly #requests: SimulatorRequest[] = [];
  readonly #effects: SimulatorEffect[] = [];
  readonly #rateWindow: RateWindow | undefined;
  #sequence = 0;
  #failure: unknown;
  #closing: Promise<void> | undefined;

  private constructor(settings: KitSettings, guests: Guests) {
    const { rateLimit, transitionMs } = settings;
    this.settings = settings;
    this.guests = guests;
    this.transitions = new Transitions(this.clock, transitionMs);
    this.#rateWindow =
      rateLimit && new RateWindow(this.clock, rateLimit.requests, rateLimit.perSeconds);
  }

  static async start(settings: KitSettings): Promise<Kit> {
    return new Kit(settings, await Guests.open(settings));
  }

  get closed(): boolean {
    return this.#closing !== undefined;
  }

  /**
   * Faults strike requests, so channels are refused while a fault waits for a command or file
   * request.
   */
  get blocksChannels(): boolean {
    return this.#faults.targetsGuests;
  }

  /** Notes an open channel into a guest, which is dropped when `blocksChannels` turns true. */
  addChannel(channel: Duplex): void {
    if (this.blocksChannels) channel.destroy();
    if (!channel.destroyed) this.#channels.add(channel);
    channel.once("close", () => this.#channels.delete(channel));
  }

  /**
   * Logs a request and decides its fate. The rate limit comes back as a refusal.
   * The server acts out the fault, then sets the entry's `status` and `open`.
   */
  receive(arrival: Pick<SimulatorRequest, "operation" | "action" | "url">): {
    request: SimulatorRequest;
    fault: RequestFault | undefined;
  } {
    const { logLimit, rateLimit } = this.settings;
    const request: SimulatorRequest = {
      ...arrival,
      sequence: this.#sequence++,
      at: this.clock.now(),
      open: true,
    };
    if (this.#requests.push(request) >= 2 * logLimit) this.#requests.splice(0, logLimit);

    const counts = rateLimit?.actions?.includes(request.action) ?? true;
    const retryAfterSeconds = counts ? this.#rateWindow?.take() : undefined;
    if (retryAfterSeconds !== undefined) {
      const message = "Too Many Requests";
      return { request, fault: { kind: "refuse", status: 429, message, retryAfterSeconds } };
    }
    const fault = this.#faults.take(request);
    if (fault) request.fault = fault.kind;
    return { request, fault };
  }

  /** Waits out one leg of a round trip: half the latency, and a `delay` fault at that stage. */
  async travel(stage: "before" | "after", fault: RequestFault | undefined): Promise<void> {
    const delay = fault?.kind === "delay" && (fault.stage ?? "before") === stage ? fault.ms : 0;
    const ms = this.settings.latencyMs / 2 + delay;
    if (ms > 0) await sleep(ms, undefined, { ref: false });
  }

  /** Call it where a client's request changes a resource, and nowhere else. */
  effect(action: SimulatorAction, id: string): void {
    this.#effects.push({ action, id });
  }

  /** Builds the public `Simulator`. */
  simulator<Config>({ outside, close: end, ...provider }: Provider<Config>): Simulator<Config> {
    const { clock } = this;
    const close = (): Promise<void> => (this.#closing ??= this.#close(end));
    return {
      ...provider,
      adapter: (config) => ({ ...provider.adapter(config), clock }),
      requests: this.#requests,
      effects: this.#effects,
      clearRecords: () => {
        this.#requests.length = 0;
        this.#effects.length = 0;
      },
      inject: (fault) => this.#inject(fault),
      heal: () => {
        this.#faults.clear();
        this.connections.clearAgeLimits();
      },
      clock: { now: () => clock.now(), advance: (seconds) => clock.advance(seconds) },
      outside: { ...outside, hold: () => this.transitions.hold() },
      close,
      [Symbol.asyncDispose]: close,
    };
  }

  #inject(input: Fault): () => void {
    const fault = parse(faultSchema, input, "fault");
    if (fault.kind === "sever") return this.connections.limitAge(fault.afterMs);
    const { operation } = fault;
    if (operation !== undefined && this.operations.size > 0 && !this.operations.has(operation)) {
      const known = [...this.operations].join(", ");
      const message = `This simulator has no operation "${operation}". Use one of: ${known}.`;
      throw new BeachsideError("INVALID_ARGUMENT", message, { effect: "none" });
    }
    const remove = this.#faults.add(fault);
    if (this.blocksChannels) for (const channel of this.#channels) channel.destroy();
    return remove;
  }

  async #close(endProvider: Provider<unknown>["close"]): Promise<void> {
    this.connections.close();
    await this.clock.stop();
    await endProvider?.();
    await this.guests.close();
    // A background task has no request to fail, so its error would otherwise go unseen.
    if (this.#failure !== undefined) throw this.#failure;
  }
}

/** For `outside`: the sandbox with that id, or an error that says there is none. */
export function existing<Sandbox>(sandbox: Sandbox | undefined, id: string): Sandbox {
  if (sandbox !== undefined) return sandbox;
  const message = `The simulator holds no sandbox "${id}". See resources().sandboxes.`;
  throw new BeachsideError("NOT_FOUND", message, { effect: "none" });
}
