import { createServer, type IncomingMessage, type Server, ServerResponse } from "node:http";
import type { Socket } from "node:net";
import type { Duplex } from "node:stream";
import { getRequestListener, type HttpBindings } from "@hono/node-server";
import { RESPONSE_ALREADY_SENT } from "@hono/node-server/utils/response";
import { type Context, Hono } from "hono";
import { cut, discard, garble, isJson, sendHeaders } from "./http-faults.js";
import type { Kit } from "./kit.js";
import { splice } from "./tunnel.js";
import type { RequestFault, SimulatorAction, SimulatorRequest } from "./types.js";

interface Env {
  Bindings: HttpBindings;
  /** `request.fault` is how a command's route learns of `end-early`. */
  Variables: { request: SimulatorRequest };
}

export type HttpContext = Context<Env>;
type SocketHandler = (incoming: IncomingMessage, socket: Socket, head: Buffer) => void;
export type Handler = (c: HttpContext) => Response | Promise<Response>;

/** Throw it from a route, and the service's `refuse` words it as the provider would. */
export class Refusal extends Error {
  readonly status: number;
  readonly code: string | undefined;
  readonly retryAfterSeconds: number | undefined;

  constructor(
    status: number,
    message: string,
    more: { code?: string | undefined; retryAfterSeconds?: number | undefined } = {},
  ) {
    super(message);
    this.status = status;
    this.code = more.code;
    this.retryAfterSeconds = more.retryAfterSeconds;
  }
}

/** Routes that share a path prefix, a way to authenticate and an error format. */
export interface Service {
  /** Such as `/api`. It may hold parameters, and is no part of an operation's name. */
  readonly prefix: string;
  /** Runs before each route. Throws a `Refusal` to turn the request away. */
  readonly guard?: (c: HttpContext) => void;
  /** Also words injected refusals, rate limits and unknown routes. */
  readonly refuse: (refusal: Refusal, c: HttpContext) => Response;
}

/** Adds a route such as `POST /sandbox/:id/start`. The first to match a request wins. */
export type Route = (
  operation: string,
  action: SimulatorAction | ((c: HttpContext) => SimulatorAction),
  handler: Handler,
) => void;

/** Gives true for a request that it answers itself, outside the routes, the log and the faults. */
type Diversion = (incoming: IncomingMessage, outgoing: ServerResponse) => boolean;

/** The origin as the client wrote it, for addresses in replies. */
export function originOf(c: HttpContext): string {
  return new URL(c.req.url).origin;
}

/** Serves routes with the kit's log, latency, rate limit and faults around them. */
export class HttpServer {
  readonly #node: Server;
  readonly #kit: Kit;
  readonly #app = new Hono<Env>();
  readonly #services: Service[] = [];
  readonly #tunnels = new WeakMap<
    Response,
    { upstream: Duplex; onUse: (() => void) | undefined }
  >();
  readonly #sockets = new Map<string, SocketHandler>();

  constructor(kit: Kit, diverts?: Diversion) {
    this.#kit = kit;
    // The simulator may share a process with the code under test, so it leaves globals alone.
    const listener = getRequestListener(this.#app.fetch, { overrideGlobalObjects: false });
    this.#node = createServer({ keepAliveTimeout: 70_000, requestTimeout: 0 }, (...exchange) => {
      if (!diverts?.(...exchange)) void listener(...exchange);
    });
    this.#node.on("upgrade", (incoming: IncomingMessage, socket: Socket, head: Buffer) => {
      socket.on("error", () => {});
      const own = this.#sockets.get(incoming.url?.split("?")[0] ?? "");
      if (own) return own(incoming, socket, head);
      const outgoing = new ServerResponse(incoming);
      outgoing.shouldKeepAlive = false;
      outgoing.once("finish", () => socket.destroySoon()).assignSocket(socket);
      void listener(incoming, outgoing);
    });
  }

  /** Takes the upgrades of one path, outside the log and the faults. Routes get all the others. */
  socket(path: string, handler: SocketHandler): void {
    this.#sockets.set(path, handler);
  }

  /** What a route returns to join an upgrade to a guest. `onUse` hears when the client sends. */
  tunnel(upstream: Duplex, onUse?: () => void): Response {
    const reply = new Response();
    this.#tunnels.set(reply, { upstream, onUse });
    return reply;
  }

  service(service: Service): Route {
    this.#services.push(service);
    return (operation, action, handler) => {
      const [method = "", path = ""] = operation.split(" ");
      this.#kit.operations.add(operation);
      const actionOf = typeof action === "string" ? () => action : action;
      this.#app.on(method, service.prefix + path, (c) =>
        this.#serve(c, service, { operation, action: actionOf(c) }, handler),
      );
    };
  }

  /** Call it once every route is in. Gives the origin, such as `http://127.0.0.1:4000`. */
  async listen(): Promise<string> {
    for (const service of this.#services) {
      this.#app.all(`${service.prefix}/*`, (c) => {
        const operation = `${c.req.method} ${c.req.path}`;
        return this.#serve(c, service, { operation, action: "other" }, () => {
          throw new Refusal(404, `Cannot ${operation}`);
        });
      });
    }
    return `http://127.0.0.1:${await this.#kit.connections.listen(this.#node)}`;
  }

  async #serve(
    c: HttpContext,
    service: Service,
    route: Pick<SimulatorRequest, "operation" | "action">,
    handler: Handler,
  ): Promise<Response> {
    const kit = this.#kit;
    const { incoming, outgoing } = c.env;
    const { socket } = incoming;
    const { request, fault } = kit.receive({ ...route, url: incoming.url });
    c.set("request", request);
    outgoing.once("close", () => {
      request.open = false;
      if (!outgoing.writableFinished && kit.connections.wasSevered(socket))
        request.fault ??= "sever";
    });

    // Read now, so that a request still lands after its client has given up. Hono keeps the text.
    const body = isJson(c.req.header("content-type"))
      ? await c.req.text().catch(() => null)
      : undefined;
    if (body === null) return RESPONSE_ALREADY_SENT;
    if (kit.settings.recordBodies) request.sent = { headers: c.req.header(), body };

    await kit.travel("before", fault);
    if (fault?.kind === "drop-before") outgoing.destroy();
    const hangs = fault?.kind === "hang" && (fault.stage ?? "before") === "before";
    if (hangs) incoming.resume();
    if (hangs || fault?.kind === "drop-before" || kit.closed) return RESPONSE_ALREADY_SENT;

    let reply = await this.#answer(c, service, handler, fault);
    const tunnel = this.#tunnels.get(reply);
    if (tunnel) {
      Object.assign(request, { status: 101, open: false });
      if (fault?.kind === "delay") await kit.travel("after", fault);
      if (fault && fault.kind !== "delay") tunnel.upstream.destroy();
      if (fault?.kind === "hang") socket.resume().once("end", () => socket.destroy());
      else splice(socket, tunnel.upstream, kit.settings.latencyMs / 2);
      if (tunnel.onUse) socket.on("data", tunnel.onUse);
      kit.addChannel(socket);
      return RESPONSE_ALREADY_SENT;
    }
    request.status = reply.status;
    if (kit.settings.recordBodies) reply = recorded(reply, request);
    await kit.travel("after", fault);
    return deliver(reply, c, fault);
  }

  async #answer(
    c: HttpContext,
    service: Service,
    handler: Handler,
    fault: RequestFault | undefined,
  ): Promise<Response> {
    try {
      if (fault?.kind === "refuse") {
        throw new Refusal(fault.status, fault.message ?? "The request was refused", fault);
      }
      if (c.env.incoming.headers.upgrade && this.#kit.blocksChannels) {
        throw new Refusal(502, "No channel is served while a fault waits for a guest's requests");
      }
      service.guard?.(c);
      return await handler(c);
    } catch (error) {
      if (error instanceof Refusal) return service.refuse(error, c);
      return service.refuse(new Refusal(500, `The simulator failed: ${String(error)}`), c);
    }
  }
}

async function deliver(
  reply: Response,
  { env: { outgoing } }: HttpContext,
  fault: RequestFault | undefined,
): Promise<Response> {
  switch (fault?.kind) {
    case "drop-after":
      outgoing.destroy();
      discard(reply);
      break;
    case "hang":
      if (fault.stage === "headers") sendHeaders(reply, outgoing);
      discard(reply);
      break;
    case "cut":
      await cut(reply, outgoing, fault.afterBytes);
      break;
    case "garble":
      await garble(reply, outgoing, fault.as ?? "truncated");
      break;
    default:
      return reply;
  }
  return RESPONSE_ALREADY_SENT;
}

/** Copies a JSON or NDJSON body into the log as it passes. */
function recorded(reply: Response, request: SimulatorRequest): Response {
  const message = (request.reply = { headers: Object.fromEntries(reply.headers), body: "" });
  if (!reply.body || !isJson(reply.headers.get("content-type"))) {
    request.reply = { headers: message.headers };
    return reply;
  }
  const decoder = new TextDecoder();
  const copier = new TransformStream<Uint8Array, Uint8Array>({
    transform(chunk, controller) {
      message.body += decoder.decode(chunk, { stream: true });
      controller.enqueue(chunk);
    },
  });
  return new Response(reply.body.pipeThrough(copier), reply);
}
