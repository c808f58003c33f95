// The client's half of RFC 6455, on a connection that undici has upgraded, so that it shares the
// proxy and certificates of every request. undici's own client has no back-pressure, and Bun puts
// its own in place of `ws`.
import type { Socket } from "node:net";
import { Duplex } from "node:stream";
import type { ChannelStream } from "../../guest/transport.js";

const FINAL = 0x80;
const MASKED = 0x80;
const Opcode = { text: 1, binary: 2, close: 8, ping: 9, pong: 10 } as const;
const LONGEST_TEXT_BYTES = 4 * 1024 * 1024;

interface FrameHead {
  readonly opcode: number;
  readonly isFinal: boolean;
  readonly headBytes: number;
  readonly payloadBytes: number;
}

/** Bytes pass as they arrive, whatever the frames. With `text`, each chunk is one whole message. */
export class WebSocketStream extends Duplex implements ChannelStream {
  readonly #socket: Socket;
  /** The start of a frame's head, or of a control frame. */
  #pending: Buffer = Buffer.alloc(0);
  #payloadLeft = 0;
  #endsMessage = false;
  #message: Buffer[] = [];
  #messageBytes = 0;

  constructor(socket: Socket, text: boolean) {
    super({ readableObjectMode: text, allowHalfOpen: false });
    this.#socket = socket.ref().setNoDelay();
    socket.on("data", (bytes: Buffer) => this.#receive(bytes));
    socket.on("error", (error) => this.destroy(error));
    socket.on("close", () => this.push(null));
  }

  ref(): void {
    this.#socket.ref();
  }

  unref(): void {
    this.#socket.unref();
  }

  override _read(): void {
    this.#socket.resume();
  }

  override _write(bytes: Buffer, _encoding: string, done: (error?: Error | null) => void): void {
    this._writev([{ chunk: bytes }], done);
  }

  override _writev(writes: { chunk: Buffer }[], done: (error?: Error | null) => void): void {
    const chunks = writes.map(({ chunk }) => chunk);
    this.#socket.cork();
    if (this.readableObjectMode) for (const chunk of chunks) this.#send(Opcode.text, [chunk]);
    else this.#send(Opcode.binary, chunks);
    this.#socket.write("", done);
    this.#socket.uncork();
  }

  override _final(done: () => void): void {
    if (this.#socket.writable) this.#send(Opcode.close, []);
    this.#socket.end();
    done();
  }

  override _destroy(error: Error | null, done: (error: Error | null) => void): void {
    this.#socket.destroy();
    done(error);
  }

  #send(opcode: number, chunks: readonly Buffer[]): void {
    const payloadBytes = chunks.reduce((sum, { length }) => sum + length, 0);
    this.#socket.write(writeHead(opcode, payloadBytes));
    for (const chunk of chunks) this.#socket.write(chunk);
  }

  #receive(arrived: Buffer): void {
    let bytes = this.#pending.length > 0 ? Buffer.concat([this.#pending, arrived]) : arrived;
    while (bytes.length > 0 && !this.destroyed && !this.#socket.destroyed) {
      const used = this.#payloadLeft > 0 ? this.#takePayload(bytes) : this.#takeHead(bytes);
      if (used === 0) break;
      bytes = bytes.subarray(used);
    }
    this.#pending = bytes;
  }

  /** Gives the number of bytes used, which is 0 until enough have come. */
  #takeHead(bytes: Buffer): number {
    const head = readHead(bytes);
    if (!head) return 0;
    const { opcode, headBytes, payloadBytes } = head;
    if (opcode < Opcode.close) {
      this.#payloadLeft = payloadBytes;
      this.#endsMessage = head.isFinal;
      return headBytes + this.#takePayload(bytes.subarray(headBytes));
    }
    const end = headBytes + payloadBytes;
    if (payloadBytes > 125) this.destroy(new Error("A WebSocket control frame was too long."));
    if (bytes.length < end) return 0;
    if (opcode === Opcode.ping) this.#send(Opcode.pong, [bytes.subarray(headBytes, end)]);
    if (opcode === Opcode.close) this.#socket.destroy();
    return end;
  }

  #takePayload(bytes: Buffer): number {
    const part = bytes.subarray(0, this.#payloadLeft);
    this.#payloadLeft -= part.length;
    if (this.readableObjectMode) this.#gather(part);
    else if (part.length > 0) this.#deliver(part);
    return part.length;
  }

  #gather(part: Buffer): void {
    if (part.length > 0) this.#message.push(part);
    this.#messageBytes += part.length;
    if (this.#messageBytes > LONGEST_TEXT_BYTES) {
      this.destroy(new Error(`A WebSocket message was longer than ${LONGEST_TEXT_BYTES} bytes.`));
    } else if (this.#payloadLeft === 0 && this.#endsMessage) {
      this.#messageBytes = 0;
      this.#deliver(Buffer.concat(this.#message.splice(0)).toString());
    }
  }

  #deliver(chunk: Buffer | string): void {
    if (!this.push(chunk)) this.#socket.pause();
  }
}

function readHead(bytes: Buffer): FrameHead | undefined {
  const [first, second] = bytes;
  if (first === undefined || second === undefined) return undefined;
  let payloadBytes = second & ~MASKED;
  const headBytes = payloadBytes < 126 ? 2 : payloadBytes === 126 ? 4 : 10;
  if (bytes.length < headBytes) return undefined;
  if (headBytes === 4) payloadBytes = bytes.readUInt16BE(2);
  if (headBytes === 10) payloadBytes = Number(bytes.readBigUInt64BE(2));
  return { opcode: first & 0x0f, isFinal: first >= FINAL, headBytes, payloadBytes };
}

/**
 * The mask is all zeros, which spares both ends a pass over every byte. Masks keep a web page's
 * script from fooling a cache on the way, and there is neither here.
 */
function writeHead(opcode: number, payloadBytes: number): Buffer {
  const lengthBytes = payloadBytes < 126 ? 0 : payloadBytes < 2 ** 16 ? 2 : 8;
  const head = Buffer.alloc(2 + lengthBytes + 4);
  head[0] = FINAL | opcode;
  head[1] = MASKED | (lengthBytes === 0 ? payloadBytes : lengthBytes === 2 ? 126 : 127);
  if (lengthBytes === 2) head.writeUInt16BE(payloadBytes, 2);
  if (lengthBytes === 8) head.writeBigUInt64BE(BigInt(payloadBytes), 2);
  return head;
}
