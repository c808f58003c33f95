import { createServer, type Socket } from "node:net";
import { PassThrough } from "node:stream";
import { CHANNEL_MARK } from "../../contract/channel-mark.js";
import type * as Grpc from "@grpc/grpc-js";
import type { Kit } from "../kit/kit.js";
import type { RequestFault, SimulatorAction } from "../kit/types.js";
import { deliveryFor, type Line, type Message, refusalFor } from "./grpc-faults.js";
import type { Keys } from "./keys.js";
import {
  Code,
  type Methods,
  type Protocol,
  type ReplyOf,
  type RequestOf,
  Status,
} from "./protocol.js";

/** A call, from its handler's side. */
export interface Exchange<Request> {
  /** The origin as the client wrote it, for addresses in replies. */
  readonly origin: string;
  /** The messages after the first. Ends at a half-close, and throws if the client has gone. */
  readonly rest: AsyncIterable<Request>;
  /** Calls the listener if the client goes away from now on. */
  readonly onCancel: (listener: () => void) => void;
}

type Handler<Request, Result> = (first: Request, exchange: Exchange<Request>) => Result;
type Streamer = Handler<unknown, AsyncIterable<Message>>;
type Stream = Grpc.ServerDuplexStream<unknown, Uint8Array>;

interface Codec {
  decode(bytes: Uint8Array): unknown;
  fromPartial(message: unknown): unknown;
  encode(message: unknown): { finish(): Uint8Array };
}

/** Serves boxd's RPCs with the kit's log, latency, rate limit and faults around them. */
export class RpcServer {
  readonly #kit: Kit;
  readonly #protocol: Protocol;
  readonly #keys: Keys;
  readonly #server: Grpc.Server;
  /** By the client's port, which is all that a call knows of its connection. */
  readonly #sockets = new Map<string, Socket>();

  constructor(kit: Kit, protocol: Protocol, keys: Keys) {
    this.#kit = kit;
    this.#protocol = protocol;
    this.#keys = keys;
    this.#server = new protocol.grpc.Server();
  }

  /** Adds an RPC that has one reply. */
  unary<Name extends keyof Methods>(
    name: Name,
    action: SimulatorAction,
    handler: Handler<RequestOf<Name>, ReplyOf<Name> | Promise<ReplyOf<Name>>>,
  ): void {
    this.stream(name, action, async function* (first, exchange) {
      yield await handler(first, exchange);
    });
  }

  /** All four kinds of RPC look alike on the wire, so each is served as a two-way stream. */
  stream<Name extends keyof Methods>(
    name: Name,
    action: SimulatorAction,
    handler: Handler<RequestOf<Name>, AsyncIterable<ReplyOf<Name>>>,
  ): void {
    const { fullName, methods } = this.#protocol.service;
    const operation = methods[name].name;
    const request = methods[name].requestType as Codec;
    const reply = methods[name].responseType as Codec;
    const encode: Line["encode"] = (message) => reply.encode(reply.fromPartial(message)).finish();
    this.#kit.operations.add(operation);
    this.#server.register(
      `/${fullName}/${operation}`,
      (stream: Stream) =>
        void this.#serve(stream, { operation, action }, encode, handler as unknown as Streamer),
      (bytes: Uint8Array) => Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length),
      (bytes) => request.decode(bytes),
      "bidi",
    );
  }

  /** Gives the origin, such as `http://127.0.0.1:4000`. */
  async listen(): Promise<string> {
    const credentials = this.#protocol.grpc.ServerCredentials.createInsecure();
    const injector = this.#server.createConnectionInjector(credentials);
    const front = createServer({ noDelay: true }, (socket) => {
      const port = String(socket.remotePort);
      this.#sockets.set(port, socket);
      socket.on("error", () => {}).once("close", () => this.#sockets.delete(port));
      this.#keys.route(socket, () => injector.injectConnection(socket));
    });
    return `http://127.0.0.1:${await this.#kit.connections.listen(front)}`;
  }

  close(): void {
    this.#server.forceShutdown();
  }

  async #serve(
    stream: Stream,
    route: { operation: string; action: SimulatorAction },
    encode: Line["encode"],
    handler: Streamer,
  ): Promise<void> {
    const kit = this.#kit;
    const socket = this.#sockets.get(stream.getPeer().replace(/^.*:/, ""));
    const line = this.#lineOver(stream, socket, encode);
    // Read now, so that a request still lands after its client has given up.
    const messages = stream.iterator({ destroyOnReturn: false }) as AsyncIterableIterator<unknown>;
    const first = await messages.next().catch(() => undefined);
    const { command } = (first?.value ?? {}) as { command?: string };
    const isChannel = command?.includes(CHANNEL_MARK) === true;
    const { request, fault } = kit.receive(isChannel ? { ...route, action: "other" } : route);
    request.open = !stream.cancelled;
    // grpc-js says "cancelled" of every call that is over, however it ended.
    stream.once("cancelled", () => {
      if (request.open && socket && kit.connections.wasSevered(socket)) request.fault ??= "sever";
      request.open = false;
    });

    await kit.travel("before", fault);
    if (fault?.kind === "drop-before") return line.drop();
    const hangs = fault?.kind === "hang" && (fault.stage ?? "before") === "before";
    if (hangs || !first || kit.closed) return;

    const delivery = deliveryFor(line, fault);
    let returning: Promise<void> | undefined;
    let failure: Status | undefined;
    try {
      this.#admit(stream, fault, first);
      if (isChannel) this.#admitChannel(stream, line);
      const exchange: Exchange<unknown> = {
        origin: `http://${stream.getHost()}`,
        rest: untilHalfClose(messages, stream),
        onCancel: (listener) => void stream.once("cancelled", listener),
      };
      for await (const message of handler(first.value, exchange)) {
        await (returning ??= kit.travel("after", fault));
        await delivery.reply(message);
      }
    } catch (error) {
      failure =
        error instanceof Status
          ? error
          : new Status("INTERNAL", `the simulator failed: ${String(error)}`);
    }
    request.status = failure?.code ?? Code.OK;
    await (returning ?? kit.travel("after", fault));
    await delivery.finish(failure);
    if (fault?.kind !== "hang") request.open = false;
  }

  #admit(stream: Stream, fault: RequestFault | undefined, first: IteratorResult<unknown>): void {
    if (fault?.kind === "refuse") throw refusalFor(fault);
    this.#keys.check(String(stream.metadata.get("authorization")[0]));
    if (first.done) throw new Status("INVALID_ARGUMENT", "missing request message");
  }

  #admitChannel(stream: Stream, line: Line): void {
    if (this.#kit.blocksChannels)
      throw new Status(
        "FAILED_PRECONDITION",
        "no channel while a fault waits for a guest's requests",
      );
    const end = new PassThrough().once("close", () => {
      if (!stream.cancelled) line.end(new Status("UNAVAILABLE", "the channel was dropped"));
    });
    stream.once("cancelled", () => end.destroy());
    this.#kit.addChannel(end);
  }

  #lineOver(stream: Stream, socket: Socket | undefined, encode: Line["encode"]): Line {
    const { Metadata } = this.#protocol.grpc;
    return {
      encode,
      sendHeaders: () => stream.sendMetadata(new Metadata()),
      drop: () => void socket?.destroy(),
      send: (bytes) =>
        new Promise((resolve) => {
          if (stream.cancelled) return resolve();
          const sent = (): void => {
            stream.off("cancelled", sent);
            resolve();
          };
          stream.on("cancelled", sent).write(bytes, sent);
        }),
      end(status) {
        if (!status) return void stream.end();
        const metadata = new Metadata();
        if (status.reason) metadata.set("x-boxd-error-reason", status.reason);
        stream.emit("error", { code: status.code, details: status.message, metadata });
      },
    };
  }
}

/**
 * Node ends a stream's input just before it reports a reset, so wait a turn to tell that from a
 * half-close.
 */
async function* untilHalfClose(messages: AsyncIterable<unknown>, stream: Stream): AsyncGenerator {
  yield* messages;
  await new Promise(setImmediate);
  if (stream.cancelled) throw new Status("CANCELLED", "the client has gone");
}
