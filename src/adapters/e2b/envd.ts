import { once } from "node:events";
import type { ClientRequest } from "node:http";
import { type Call, dial, type HttpReply, type HttpRequest, isOk, refused } from "../../adapter.js";
import { type Address, addressOf, ENVD_PORT } from "./addresses.js";
import { STREAM_HEADERS } from "./connect-rpc.js";
import type { Connection } from "./connection.js";
import { envdFailure } from "./errors.js";
import type { Sandbox } from "./records.js";
import type { WireStarted } from "./wire.js";

const DEFAULT_USER_SINCE = "0.4.0";
const USER = "user";

/** The daemon in one sandbox. It gets that sandbox's own token, and never the API key. */
export class Envd {
  readonly #connection: Connection;
  #started: WireStarted;
  /** A list's item has neither the token nor the domain, and a paused sandbox has no domain. */
  #isComplete: boolean;

  constructor(connection: Connection, { started, wire }: Sandbox) {
    this.#connection = connection;
    this.#started = started;
    this.#isComplete = !wire || (Boolean(wire.envdAccessToken) && wire.state === "running");
  }

  /** A template keeps the daemon that it was built with. */
  isAtLeast(version: string): boolean {
    const [ours, theirs] = [this.#started.envdVersion, version].map((text) =>
      text.replace(/\d+/g, (digits) => digits.padStart(6, "0")),
    );
    return (ours ?? "") >= (theirs ?? "");
  }

  /** Throws unless it is accepted. */
  async send(
    route: string,
    { headers, query, ...request }: Omit<HttpRequest, "what" | "url">,
    call: Call,
  ): Promise<HttpReply> {
    const address = await this.#address(call);
    const username = this.isAtLeast(DEFAULT_USER_SINCE) ? undefined : USER;
    const whole = {
      ...request,
      what: `E2B's ${request.method} ${route}`,
      url: address.url + route,
      query: query && { ...query, username },
      headers: { ...address.headers, ...headers },
    };
    const reply = await this.#connection.http.send(whole, call);
    if (isOk(reply)) return reply;
    throw envdFailure(reply);
  }

  /** Begins a streaming call on a connection of its own, which can stop holding the process open. */
  async stream(route: string, call: Call): Promise<ClientRequest> {
    const { sockets } = this.#connection;
    const address = await this.#address(call);
    const url = new URL(address.url + route);
    const { request } = await import("node:http");
    const socket = await dial(url, { signal: call.signal });
    sockets.add(socket.once("close", () => sockets.delete(socket)));
    const headers = { ...address.headers, ...STREAM_HEADERS, host: url.host };
    const target = { host: url.hostname, port: socket.remotePort, path: url.pathname };
    const stream = request({ ...target, method: "POST", headers, createConnection: () => socket });
    await once(
      stream.on("error", () => {}),
      "socket",
    );
    return stream;
  }

  async #address(call: Call): Promise<Address> {
    const { api, config } = this.#connection;
    if (!this.#isComplete) {
      const { sandboxID } = this.#started;
      const wire = await api.sandbox(sandboxID, call);
      if (wire?.state !== "running")
        throw refused("UNAVAILABLE", `Sandbox ${sandboxID} is not running.`, { retryable: true });
      [this.#started, this.#isComplete] = [wire, true];
    }
    const { url, headers } = addressOf(config, this.#started, ENVD_PORT);
    const token = this.#started.envdAccessToken;
    const login = !this.isAtLeast(DEFAULT_USER_SINCE) && {
      authorization: `Basic ${btoa(`${USER}:`)}`,
    };
    return { url, headers: { ...headers, ...login, ...(token && { "x-access-token": token }) } };
  }
}
