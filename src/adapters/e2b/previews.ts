import { type Call, type Preview, readJson, refused } from "../../adapter.js";
import { addressOf, ENVD_PORT } from "./addresses.js";
import type { Api } from "./api.js";
import type { Config } from "./settings.js";
import { replies, type WireStarted } from "./wire.js";

/** Past this many, the oldest sandbox's token is asked for again. */
const MOST_TOKENS = 10_000;
/** Too short to move a deadline, and to keep a sandbox awake. */
const LEAST_SECONDS = 1;

/** No read gives the traffic token, only the calls that start a sandbox. It never changes. */
export class Previews {
  readonly #api: Api;
  readonly #config: Config;
  readonly #tokens = new Map<string, WireStarted>();

  constructor(api: Api, config: Config) {
    this.#api = api;
    this.#config = config;
  }

  remember(started: WireStarted): void {
    const [oldest = ""] = this.#tokens.keys();
    if (this.#tokens.size >= MOST_TOKENS) this.forget(oldest);
    this.#tokens.set(started.sandboxID, started);
  }

  forget(id: string): void {
    this.#tokens.delete(id);
  }

  async open(id: string, port: number, call: Call): Promise<Preview> {
    if (port === ENVD_PORT)
      throw refused("INVALID_ARGUMENT", `Port ${port} is E2B's own daemon. Use another.`);
    const started = this.#tokens.get(id) ?? (await this.#ask(id, call));
    const { url, headers } = addressOf(this.#config, started, port);
    const token = started.trafficAccessToken;
    // A sandbox made by another tool may have every port open already.
    return token
      ? { access: "protected", url, headers: { ...headers, "e2b-traffic-access-token": token } }
      : { access: "public", url, headers };
  }

  /** A connect would wake a paused sandbox, so a fresh read goes first. */
  async #ask(id: string, call: Call): Promise<WireStarted> {
    const isRunning = (await this.#api.sandbox(id, call))?.state === "running";
    const reply = isRunning && (await this.#api.connect(id, LEAST_SECONDS, call));
    // 201 means that it was paused after the read and the connect woke it. It pauses again in a
    // second.
    if (!reply || reply.status === 201)
      throw refused("UNAVAILABLE", `Sandbox ${id} is not running.`);
    const started = readJson(reply, replies.started);
    this.remember(started);
    return started;
  }
}
