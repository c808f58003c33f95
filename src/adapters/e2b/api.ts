import type * as z from "zod";
import {
  AdapterError,
  type Call,
  type Http,
  type HttpReply,
  type HttpRequest,
  isOk,
  type Labels,
  type Page,
  type PageRequest,
  path,
  readJson,
  refused,
} from "../../adapter.js";
import { apiFailure, hasCode } from "./errors.js";
import { replies, SANDBOX_ID, type WireSandbox } from "./wire.js";

/** How long E2B works on a start, a pause or a capture before it answers. */
const WORK_SECONDS = 70;
const LONGEST_PAGE = 100;
/** A page of sandboxes that each hold the largest `env`. */
const MOST_REPLY_BYTES = 64 * 1024 * 1024;

interface ApiRequest extends Pick<HttpRequest, "method" | "query"> {
  readonly path: string;
  readonly json?: object;
  /** E2B answers only when the work is done. */
  readonly blocks?: boolean;
}

/** Encodes each part twice, because E2B decodes it twice more after the query's own decoding. */
function metadataFilter(labels: Labels): string | undefined {
  const pairs = Object.entries(labels).map(
    ([key, value]) => path`${path`${key}`}=${path`${value}`}`,
  );
  return pairs.join("&") || undefined;
}

/** The platform API, which is the only place that the key goes. */
export class Api {
  readonly #http: Http;
  readonly #endpoint: string;
  readonly #headers: Readonly<Record<string, string>>;

  constructor(http: Http, endpoint: string, apiKey: string) {
    this.#http = http;
    this.#endpoint = endpoint;
    this.#headers = { "x-api-key": apiKey, "user-agent": "beachside" };
  }

  /** Throws unless E2B accepts it. */
  async send({ path: route, json, blocks, ...rest }: ApiRequest, call: Call): Promise<HttpReply> {
    const request = {
      ...rest,
      what: `E2B's ${rest.method} ${route}`,
      url: this.#endpoint + route,
      headers: this.#headers,
      body: json && { json },
      holdSeconds: blocks ? WORK_SECONDS : 0,
      maxBytes: MOST_REPLY_BYTES,
    };
    const reply = await this.#http.send(request, call);
    if (isOk(reply)) return reply;
    throw apiFailure(reply);
  }

  /** A read changes nothing even when it is lost, so a mutation may begin with one. */
  async read<Output>(
    request: Pick<ApiRequest, "path" | "query">,
    schema: z.ZodType<Output>,
    call: Call,
  ): Promise<{ value: Output; nextCursor: string | undefined }> {
    try {
      const reply = await this.send({ method: "GET", ...request }, call);
      const [nextCursor] = [reply.headers["x-next-token"] || []].flat();
      return { value: readJson(reply, schema), nextCursor };
    } catch (error) {
      if (!(error instanceof AdapterError) || error.effect === "none") throw error;
      throw refused("UNAVAILABLE", error.message, { retryable: true });
    }
  }

  /** Null when E2B has no such thing. */
  lookUp<Output>(route: string, schema: z.ZodType<Output>, call: Call): Promise<Output | null> {
    return this.read({ path: route }, schema, call).then(
      ({ value }) => value,
      (error: unknown) => (hasCode(error, "NOT_FOUND") ? null : Promise.reject(error)),
    );
  }

  async page<Item>(
    { path: route, query }: Pick<ApiRequest, "path" | "query">,
    { limit = LONGEST_PAGE, cursor }: Partial<PageRequest>,
    schema: z.ZodType<Item[]>,
    call: Call,
  ): Promise<Page<Item>> {
    const paged = { ...query, limit: Math.min(limit, LONGEST_PAGE), nextToken: cursor };
    const { value, nextCursor } = await this.read({ path: route, query: paged }, schema, call);
    return { items: value, nextCursor };
  }

  /** Changes and wakes nothing. */
  async sandbox(id: string, call: Call): Promise<WireSandbox | null> {
    return SANDBOX_ID.test(id) ? this.lookUp(path`/sandboxes/${id}`, replies.sandbox, call) : null;
  }

  sandboxes(labels: Labels, page: Partial<PageRequest>, call: Call): Promise<Page<WireSandbox>> {
    const query = { metadata: metadataFilter(labels) };
    return this.page({ path: "/v2/sandboxes", query }, page, replies.sandboxes, call);
  }

  async *eachSandbox(labels: Labels, call: Call): AsyncGenerator<WireSandbox> {
    let cursor: string | undefined;
    do {
      const { items, nextCursor } = await this.sandboxes(labels, { cursor }, call);
      yield* items;
      cursor = nextCursor;
    } while (cursor);
  }

  /** Resolves once it is gone. */
  async kill(id: string, call: Call): Promise<void> {
    await this.send({ method: "DELETE", path: path`/sandboxes/${id}` }, call);
  }

  async pause(id: string, call: Call): Promise<void> {
    const request = { path: path`/sandboxes/${id}/pause`, json: { memory: true }, blocks: true };
    await this.send({ method: "POST", ...request }, call);
  }

  /** Wakes a paused sandbox for `timeout` seconds, and gives a running one at least that long. */
  connect(id: string, timeout: number, call: Call): Promise<HttpReply> {
    const request = { path: path`/v2/sandboxes/${id}/connect`, json: { timeout }, blocks: true };
    return this.send({ method: "POST", ...request }, call);
  }

  async setTimeout(id: string, timeout: number, call: Call): Promise<void> {
    const request = { path: path`/sandboxes/${id}/timeout`, json: { timeout } };
    await this.send({ method: "POST", ...request }, call);
  }

  async deleteSnapshot(id: string, call: Call): Promise<void> {
    await this.send({ method: "DELETE", path: path`/templates/${id}` }, call);
  }
}
