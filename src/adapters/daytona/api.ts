import type * as z from "zod";
import {
  AdapterError,
  type Call,
  type ChannelStream,
  type Http,
  type HttpReply,
  type HttpRequest,
  isOk,
  readJson,
  refused,
  type WebSocketRequest,
} from "../../adapter.js";
import { apiFailure, type Classify } from "./errors.js";

export interface ApiRequest extends Pick<HttpRequest, "method" | "query" | "holdSeconds"> {
  readonly path: string;
  readonly json?: object;
  readonly classify?: Classify;
}

type Target = string | Omit<ApiRequest, "method">;

const UUID = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/;

/** Other text in an id's place could be a name, or a route such as `/sandbox/paginated`. */
export function isId(text: string): boolean {
  return UUID.test(text);
}

/** Sends requests with the key: to the API by path, and to the toolbox by address. */
export class Api {
  readonly #http: Http;
  readonly #endpoint: string;
  readonly #headers: Readonly<Record<string, string>>;

  constructor(http: Http, endpoint: string, apiKey: string) {
    this.#http = http;
    this.#endpoint = endpoint;
    this.#headers = { authorization: `Bearer ${apiKey}`, "user-agent": "beachside" };
  }

  /** The caller vouches for the address. With `headers` of its own, the key is not sent. */
  sendTo(request: HttpRequest, call: Call): Promise<HttpReply> {
    return this.#http.send({ headers: this.#headers, ...request }, call);
  }

  /** The caller vouches for the address. */
  openWebSocket(request: Omit<WebSocketRequest, "headers">, call: Call): Promise<ChannelStream> {
    return this.#http.openWebSocket({ headers: this.#headers, ...request }, call);
  }

  openEventSocket(call: Call): Promise<ChannelStream> {
    const url = `${this.#endpoint}/socket.io/`;
    const query = { EIO: 4, transport: "websocket" };
    return this.openWebSocket({ what: "Daytona's event socket", url, query, text: true }, call);
  }

  /** Throws unless Daytona accepts it. */
  async send({ path, json, classify, ...request }: ApiRequest, call: Call): Promise<HttpReply> {
    const what = `Daytona's ${request.method} ${path}`;
    const url = this.#endpoint + path;
    const reply = await this.sendTo({ what, url, body: json && { json }, ...request }, call);
    if (!isOk(reply)) throw (classify ?? apiFailure)(reply);
    return reply;
  }

  /** A read changes nothing even when it is lost, so a mutation may begin with one. */
  async read<Output>(target: Target, schema: z.ZodType<Output>, call: Call): Promise<Output> {
    return (await this.readVersioned(target, schema, call)).value;
  }

  /** The same, with the release that the server says it is. */
  async readVersioned<Output>(
    target: Target,
    schema: z.ZodType<Output>,
    call: Call,
  ): Promise<{ value: Output; version: string }> {
    const request = typeof target === "string" ? { path: target } : target;
    try {
      const reply = await this.send({ method: "GET", ...request }, call);
      return {
        value: readJson(reply, schema),
        version: String(reply.headers["x-daytona-api-version"]),
      };
    } catch (error) {
      if (!(error instanceof AdapterError) || error.effect === "none") throw error;
      throw refused("UNAVAILABLE", error.message, { retryable: true });
    }
  }

  /** Null when Daytona has no such thing. */
  lookUp<Output>(path: string, schema: z.ZodType<Output>, call: Call): Promise<Output | null> {
    return this.read(path, schema, call).catch(nullOn("NOT_FOUND"));
  }
}

/** A `catch` handler that turns refusals with these codes into null. */
export function nullOn(...codes: readonly AdapterError["code"][]): (error: unknown) => null {
  return (error) => {
    if (error instanceof AdapterError && codes.includes(error.code)) return null;
    throw error;
  };
}
