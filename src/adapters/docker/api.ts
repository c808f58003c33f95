import type { Socket } from "node:net";
import type * as z from "zod";
import {
  type Call,
  type Http,
  type HttpReply,
  type HttpRequest,
  openHttp,
  readJson,
  refused,
} from "../../adapter.js";
import { errorOf, isRefusal } from "./errors.js";
import { type EngineInfo, engineInfo } from "./wire.js";

/** The newest API that this was written for is 1.51. No one version suits every engine. */
const NEWEST_MINOR = 51;

export type Request = Pick<HttpRequest, "query" | "headers" | "body" | "holdSeconds" | "onData">;

/** The Engine API on one socket. A route is written as `POST /containers/create`. */
export class Engine {
  readonly socket: string;
  readonly #http: Http;
  #version = "";
  #info: EngineInfo | undefined;

  static async connect(socket: string, call: Call): Promise<Engine> {
    const engine = new Engine(socket, await openHttp({ socketPath: socket }));
    try {
      const { headers } = await engine.send("GET /_ping", {}, call);
      const minor = /^1\.(\d+)$/.exec(String(headers["api-version"]))?.[1];
      if (!minor) throw refused("UNAVAILABLE", `${socket} is not a container engine's socket.`);
      engine.#version = `/v1.${Math.min(Number(minor), NEWEST_MINOR)}`;
      return engine;
    } catch (error) {
      await engine.close();
      if (!isRefusal(error, "UNAVAILABLE") || !error.retryable) throw error;
      const fix = error.message.includes("EACCES")
        ? "Ask for access to it, as by joining the docker group."
        : "Start it, or set DOCKER_HOST to another.";
      throw refused("UNAVAILABLE", `The container engine at ${socket} cannot be reached. ${fix}`);
    }
  }

  private constructor(socket: string, http: Http) {
    this.socket = socket;
    this.#http = http;
  }

  /** Resolves for a 2xx, and for the 304 that says a container is in that state already. */
  async send(route: string, request: Request, call: Call): Promise<HttpReply> {
    const reply = await this.#http.send(this.#addressed(route, request), call);
    if (reply.status >= 300 && reply.status !== 304) throw errorOf(reply);
    return reply;
  }

  /** Like `send`, and null when there is no such thing. */
  sendIfPresent(route: string, request: Request, call: Call): Promise<HttpReply | null> {
    return this.send(route, request, call).catch((error: unknown) =>
      isRefusal(error, "NOT_FOUND") ? null : Promise.reject(error),
    );
  }

  async read<Output>(route: string, schema: z.ZodType<Output>, call: Call): Promise<Output | null> {
    const reply = await this.sendIfPresent(route, {}, call);
    return reply && readJson(reply, schema);
  }

  async hijack(route: string, json: object, call: Call): Promise<Socket> {
    const request = this.#addressed(route, { body: { json } });
    const { socket, ...reply } = await this.#http.upgrade(request, "tcp", call);
    if (!socket) throw errorOf(reply);
    return socket;
  }

  async info(call: Call): Promise<EngineInfo> {
    return (this.#info ??= readJson(await this.send("GET /info", {}, call), engineInfo));
  }

  close(): Promise<void> {
    return this.#http.close();
  }

  #addressed(route: string, request: Request): HttpRequest {
    const [method, path] = route.split(" ") as [HttpRequest["method"], string];
    const url = `http://localhost${this.#version}${path}`;
    return {
      ...request,
      method,
      url,
      what: `The engine's ${route.replace(/[0-9a-f]{64}/, ":id")}`,
    };
  }
}
