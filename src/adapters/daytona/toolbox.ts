// The toolbox: a daemon in each sandbox, reached through Daytona's proxies.
import {
  type AdapterError,
  type Call,
  type ChannelStream,
  type HttpReply,
  type HttpRequest,
  isOk,
  path,
  refused,
} from "../../adapter.js";
import type { Account } from "./account.js";
import { isProxyRefusal, toolboxFailure } from "./errors.js";
import { type Sandbox, sandboxRecord } from "./records.js";
import type { Config } from "./settings.js";
import { replies } from "./wire.js";

/** Exact, because other hosts of Daytona's serve previews, whose content is anyone's. */
const CLOUD_PROXY = /^https:\/\/proxy\.[a-z0-9-]+\.daytona\.io$/;

/** The toolbox's address comes in a reply and is sent the key, so it is not taken on trust. */
export function trustedToolbox(
  address: string,
  { endpoint, trustedOrigins }: Pick<Config, "endpoint" | "trustedOrigins">,
): string {
  if (!URL.canParse(address))
    throw refused("UNAVAILABLE", "Daytona gave no usable address for this sandbox's toolbox.");
  const { origin, pathname } = new URL(address);
  if (CLOUD_PROXY.test(origin) || [new URL(endpoint).origin, ...trustedOrigins].includes(origin))
    return origin + pathname.replace(/\/$/, "");
  throw refused(
    "FORBIDDEN",
    `This sandbox's toolbox is at ${origin}, which is not trusted with the API key. If it is yours, add it to trustedOrigins.`,
  );
}

export class Toolbox {
  readonly #account: Account;
  readonly #sandbox: Sandbox;
  #base: string | undefined;

  constructor(account: Account, sandbox: Sandbox) {
    this.#account = account;
    this.#sandbox = sandbox;
  }

  /** Throws unless the daemon accepts it. */
  async send(
    route: string,
    request: Omit<HttpRequest, "what" | "url">,
    call: Call,
  ): Promise<HttpReply> {
    const what = `Daytona's ${request.method} ${route}`;
    const reply = await this.#account.api.sendTo({ ...request, what, url: this.#url(route) }, call);
    if (isOk(reply)) return reply;
    const error = toolboxFailure(reply);
    throw isProxyRefusal(reply) ? await this.#explain(error, call) : error;
  }

  /** A WebSocket to a port on the guest's loopback. While it is open, the sandbox is not idle. */
  async openPort(port: number, call: Call): Promise<ChannelStream> {
    const what = "The WebSocket through Daytona's toolbox";
    const url = this.#url(`/proxy/${port}/`);
    return this.#account.api.openWebSocket({ what, url, classify: toolboxFailure }, call);
  }

  #url(route: string): string {
    const { id, native } = this.#sandbox;
    this.#base ??=
      trustedToolbox(native.toolboxProxyUrl ?? "", this.#account.config) + path`/${id}`;
    return this.#base + route;
  }

  /**
   * The proxy answers alike for a stopped or deleted sandbox and for its own failed lookup, so ask
   * the API.
   */
  async #explain({ message }: AdapterError, call: Call): Promise<AdapterError> {
    const route = path`/sandbox/${this.#sandbox.id}`;
    const native = await this.#account.api.lookUp(route, replies.sandbox, call);
    const retryable = native !== null && sandboxRecord(native).nativeState === "started";
    return refused("UNAVAILABLE", message, { retryable });
  }
}
