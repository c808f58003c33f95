// Boat's Public API v1: one method a request.
import type * as z from "zod";
import {
  type Call,
  type Http,
  type HttpReply,
  type HttpRequest,
  isOk,
  isSecureUrl,
  type Labels,
  type PageRequest,
  path,
  readJson,
  refused,
  type Variables,
} from "../../adapter.js";
import { codeOf, commandFailure, failure } from "./errors.js";
import {
  replies,
  type WireDeletion,
  type WireSandbox,
  type WireSnapshot,
  type WireUser,
} from "./wire.js";

export interface CreateBody {
  readonly type: string | undefined;
  readonly from: string | undefined;
  readonly ttlSeconds: number;
  readonly labels: Labels;
  readonly env: Variables | undefined;
  readonly noEnv: true | undefined;
  readonly environment: string | undefined;
  readonly visibility: "private";
  readonly monitoring: false | undefined;
  readonly snapshots: true | undefined;
}

type Route = `${HttpRequest["method"]} /${string}`;
type Extras = Omit<HttpRequest, "what" | "method" | "url">;

/** The largest file that `/artifacts` serves. */
export const ARTIFACT_BYTES = 50 * 1024 * 1024;
/** Each stream is cut at 8 MiB, and JSON makes it longer. */
const COMMAND_REPLY_BYTES = 40 * 1024 * 1024;
const LARGEST_PAGE = 200;

const at = (id: string): `/${string}` => `/sandboxes/${path`${id}`}`;
const saved = (name: string): `/${string}` => `/saved-snapshots/${path`${name}`}`;

function read<Output>(reply: HttpReply, schema: z.ZodType<Output>): Output {
  if (!isOk(reply)) throw failure(reply);
  return readJson(reply, schema);
}

function isMissing(reply: HttpReply): boolean {
  return reply.status === 404 && codeOf(reply) !== undefined;
}

export class BoatApi {
  readonly #http: Http;
  readonly #endpoint: string;
  readonly #authorization: string;

  constructor(http: Http, endpoint: string, apiKey: string) {
    this.#http = http;
    this.#endpoint = endpoint;
    this.#authorization = `Bearer ${apiKey}`;
  }

  async me(call: Call): Promise<WireUser> {
    return read(await this.#send("GET /me", call), replies.user).user;
  }

  async create(key: string, json: CreateBody, call: Call): Promise<WireSandbox> {
    return read(await this.#create(key, json, call), replies.sandbox).sandbox;
  }

  /**
   * Creates with a key that may have been used before. `taken`: it was used with another body.
   * `deleted`: its sandbox is gone.
   */
  async createOrJoin(
    key: string,
    json: CreateBody,
    call: Call,
  ): Promise<WireSandbox | "taken" | "deleted"> {
    const reply = await this.#create(key, json, call);
    const code = codeOf(reply);
    if (code === "idempotency_key_reused") return "taken";
    return code === "not_found" ? "deleted" : read(reply, replies.sandbox).sandbox;
  }

  /** Null when it is gone, or is another member's private one. */
  async sandbox(id: string, call: Call): Promise<WireSandbox | null> {
    const reply = await this.#send(`GET ${at(id)}`, call);
    if (isMissing(reply) || codeOf(reply) === "sandbox_private") return null;
    return read(reply, replies.sandbox).sandbox;
  }

  async sandboxes(
    { limit, cursor, labels }: PageRequest & { labels: Labels },
    call: Call,
  ): Promise<z.output<typeof replies.sandboxes>> {
    const label = Object.entries(labels).map((pair) => pair.join("="));
    const query = { limit: Math.min(limit, LARGEST_PAGE), cursor, label };
    return read(await this.#send("GET /sandboxes", call, { query }), replies.sandboxes);
  }

  async update(
    id: string,
    json: { ttlSeconds: number; name?: string | undefined },
    call: Call,
  ): Promise<WireSandbox> {
    const reply = await this.#send(`PATCH ${at(id)}`, call, { body: { json } });
    return read(reply, replies.sandbox).sandbox;
  }

  /** Never with `force`, which loses all that was written since the last save. */
  async stop(id: string, call: Call): Promise<void> {
    const reply = await this.#send(`POST ${at(id)}/stop`, call, { body: { json: {} } });
    // Boat also answers `stop_failed` for a sandbox that has already stopped.
    const isStopped =
      codeOf(reply) === "stop_failed" && (await this.sandbox(id, call))?.state === "archived";
    if (!isStopped) read(reply, replies.accepted);
  }

  /** Power-cycles a failed machine and keeps its disk. False if there is no machine. */
  async recover(id: string, call: Call): Promise<boolean> {
    const reply = await this.#send(`POST ${at(id)}/recover`, call);
    const code = codeOf(reply);
    if (code === "no_machine") return false;
    if (code !== "sandbox_is_reachable") read(reply, replies.accepted);
    return true;
  }

  /** A resume that is already under way serves as well as a new one. */
  async resume(id: string, ttlSeconds: number | undefined, call: Call): Promise<void> {
    const body = { json: { ttlSeconds } };
    const reply = await this.#send(`POST ${at(id)}/resume`, call, { body });
    if (codeOf(reply) !== "sandbox_resuming") read(reply, replies.accepted);
  }

  async delete(id: string, call: Call): Promise<WireDeletion> {
    const headers = { "x-ascii-confirm-delete": id };
    const reply = await this.#send(`DELETE ${at(id)}`, call, { headers });
    return read(reply, replies.deletion).operation;
  }

  /**
   * Null if the deletion cannot be read. A key that can delete may lack permission to read
   * deletions.
   */
  async deletion(id: string, call: Call): Promise<WireDeletion | null> {
    const reply = await this.#send(`GET /deletion-operations/${path`${id}`}`, call);
    if (isMissing(reply) || (reply.status === 403 && codeOf(reply))) return null;
    return read(reply, replies.deletion).operation;
  }

  /** Gives the port's URL. With `localhost`, a server bound to loopback alone is reached too. */
  async host(id: string, port: number, isPublic: boolean, call: Call): Promise<string> {
    const body = { json: { port, public: isPublic, localhost: true } };
    return read(await this.#send(`POST ${at(id)}/host`, call, { body }), replies.address).url;
  }

  async command(
    id: string,
    json: { command: string; timeoutSeconds: number },
    call: Call,
  ): Promise<z.output<typeof replies.command>> {
    const reply = await this.#send(`POST ${at(id)}/commands`, call, {
      body: { json },
      holdSeconds: json.timeoutSeconds,
      maxBytes: COMMAND_REPLY_BYTES,
    });
    if (!isOk(reply)) throw commandFailure(reply);
    return readJson(reply, replies.command);
  }

  /** Up to 5 MiB. Gives the size that was stored. */
  async writeInline(id: string, file: string, bytes: Uint8Array, call: Call): Promise<number> {
    const content = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).toString("base64");
    const body = { json: { path: file, content, encoding: "base64" } };
    return read(await this.#send(`PUT ${at(id)}/files`, call, { body }), replies.written).size;
  }

  async uploadUrl(id: string, file: string, call: Call): Promise<string> {
    const body = { json: { path: file } };
    const reply = await this.#send(`POST ${at(id)}/files/upload-url`, call, { body });
    return read(reply, replies.address).url;
  }

  /** Gives the size that was stored. */
  async writeSigned(url: string, bytes: Uint8Array, call: Call): Promise<number> {
    const request = { what: "Boat's signed upload", method: "PUT", body: { bytes } } as const;
    return read(await this.visit(url, request, call), replies.written).size;
  }

  async artifact(id: string, file: string, call: Call): Promise<Uint8Array> {
    const extras = { query: { path: file }, maxBytes: ARTIFACT_BYTES };
    const reply = await this.#send(`GET ${at(id)}/artifacts`, call, extras);
    if (!isOk(reply)) throw failure(reply);
    return reply.body;
  }

  async saveSnapshot(sandboxId: string, name: string, call: Call): Promise<WireSnapshot> {
    const body = { json: { sandboxId, name } };
    const reply = await this.#send("POST /saved-snapshots", call, { body });
    return read(reply, replies.snapshot).snapshot;
  }

  async snapshot(name: string, call: Call): Promise<WireSnapshot | null> {
    const reply = await this.#send(`GET ${saved(name)}`, call);
    return isMissing(reply) ? null : read(reply, replies.snapshot).snapshot;
  }

  async snapshots(call: Call): Promise<WireSnapshot[]> {
    return read(await this.#send("GET /saved-snapshots", call), replies.snapshots).snapshots;
  }

  async deleteSnapshot(name: string, call: Call): Promise<void> {
    read(await this.#send(`DELETE ${saved(name)}`, call), replies.accepted);
  }

  /** Requests an address that Boat handed out. It carries its own secret, and never gets the key. */
  async visit(address: string, request: Omit<HttpRequest, "url">, call: Call): Promise<HttpReply> {
    const url = new URL(address);
    if (!isSecureUrl(url))
      throw refused("UNAVAILABLE", `${request.what} was not sent: its address is not HTTPS.`);
    return this.#http.send({ ...request, url: url.origin + url.pathname + url.search }, call);
  }

  #create(key: string, json: CreateBody, call: Call): Promise<HttpReply> {
    const headers = { "idempotency-key": key };
    return this.#send("POST /sandboxes", call, { headers, body: { json } });
  }

  #send(route: Route, call: Call, extras: Extras = {}): Promise<HttpReply> {
    const [method, target] = route.split(" ") as [HttpRequest["method"], string];
    const headers = { ...extras.headers, authorization: this.#authorization };
    const url = this.#endpoint + target;
    return this.#http.send({ ...extras, what: `Boat's ${route}`, method, url, headers }, call);
  }
}
