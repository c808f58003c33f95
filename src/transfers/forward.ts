// Carries the connections to a local port to one in a sandbox. Each direction has one request under
// way at a time, which is its back-pressure, and bytes go by offset, so a cut channel loses none.
import { once } from "node:events";
import { type AddressInfo, createServer, type Socket } from "node:net";
import { refusal } from "../actors/failures.js";
import { randomSubmission } from "../actors/identity.js";
import { ignore } from "../actors/notify.js";
import type { Call } from "../contract/call.js";
import { BeachsideError } from "../contract/errors.js";
import type { Guest } from "../contract/guest.js";
import { isFromOwner } from "../contract/socket-owner.js";
import type { ForwardPort } from "../contract/workspace.js";
import { MiB, Transfer } from "./transfer.js";

const HOLD_SECONDS = 20;
/** Each takes up to two threads and 2 MiB in the sandbox. */
const MOST_CONNECTIONS = 256;
/**
 * An idle or blocked connection makes no other call, so without a heartbeat the sandbox would drop
 * it.
 */
const HEARTBEAT_MS = 60_000;
const NOTHING = new Uint8Array();

class Connection {
  readonly #id = randomSubmission();
  readonly #transfer: Transfer;
  readonly #socket: Socket;

  constructor({ sandbox, signal }: Transfer, socket: Socket) {
    this.#transfer = new Transfer(sandbox, { signal });
    this.#socket = socket;
  }

  /** Whatever goes wrong resets the local connection, so that a cut is never taken for the end. */
  async carry(port: number): Promise<void> {
    const [transfer, socket] = [this.#transfer, this.#socket];
    const beat = (): void => void this.#send(0, NOTHING, false).catch(ignore);
    const heartbeat = setInterval(beat, HEARTBEAT_MS).unref();
    socket.on("error", () => transfer.end());
    try {
      await transfer.runtime.caller.scoped(transfer.signal, async () => {
        await this.#ask((forwards, call) => forwards.open(this.#id, port, call));
        await Promise.all([this.#pumpIn(), this.#pumpOut()]);
        if (!socket.closed) await once(socket, "close");
      });
    } catch {
      // Resetting a socket that is shutting down leaks its handle, and Node then never exits.
      const isDelivered = socket.writableEnded && socket.writableLength === 0;
      if (isDelivered) socket.destroy();
      else if (!socket.destroyed) socket.resetAndDestroy();
    } finally {
      clearInterval(heartbeat);
      transfer.end();
      transfer.tidy((guest, call) => this.#port(guest).close(this.#id, call));
    }
  }

  async #pumpIn(): Promise<void> {
    let offset = 0;
    try {
      for await (const bytes of this.#socket.iterator({ destroyOnReturn: false })) {
        let isTaken = await this.#send(offset, bytes as Buffer, false);
        offset += (bytes as Buffer).length;
        while (!isTaken) isTaken = await this.#send(offset, NOTHING, false);
      }
      await this.#send(offset, NOTHING, true);
    } catch (error) {
      // A server may answer and close without reading everything, and its answer must still arrive.
      const isClosed =
        error instanceof BeachsideError && /^E(PIPE|NOTCONN)$/.test(error.reason ?? "");
      if (!isClosed) throw error;
      if (!this.#socket.writableFinished) await once(this.#socket, "finish");
      this.#socket.destroy();
    }
  }

  async #pumpOut(): Promise<void> {
    const socket = this.#socket;
    for (let offset = 0; ;) {
      const chunks = await this.#ask((forwards, call, hold) =>
        forwards.receive(this.#id, offset, hold, call),
      );
      if (!chunks) return void socket.end();
      for (const chunk of chunks) {
        socket.write(chunk);
        offset += chunk.length;
      }
      if (socket.writableNeedDrain) await once(socket, "drain", { signal: this.#transfer.signal });
    }
  }

  #send(offset: number, bytes: Uint8Array, ends: boolean): Promise<boolean> {
    return this.#ask((forwards, call, hold) =>
      forwards.send(this.#id, { offset, bytes, ends }, hold, call),
    );
  }

  #ask<T>(work: (forwards: ForwardPort, call: Call, hold: number) => Promise<T>): Promise<T> {
    return this.#transfer.askGuest((guest, call, attempt) =>
      work(this.#port(guest), call, attempt > 0 ? 0 : HOLD_SECONDS),
    );
  }

  #port({ forwards }: Guest): ForwardPort {
    return this.#transfer.runtime.require(forwards, "forwarding ports");
  }
}

/** Accepts only this user's connections, where that can be checked, which is on Linux. */
async function admit(transfer: Transfer, socket: Socket, port: number): Promise<void> {
  socket.on("error", ignore);
  const isWelcome = process.platform !== "linux" || (await isFromOwner(socket));
  if (socket.destroyed) return;
  if (isWelcome) await new Connection(transfer, socket).carry(port);
  else socket.resetAndDestroy();
}

/** Listens until the transfer ends, its client closes or its sandbox is deleted. */
export async function forward(
  transfer: Transfer,
  port: number,
  localPort: number,
): Promise<{ port: number; closed: Promise<unknown> }> {
  const { runtime, sandbox, signal } = transfer;
  const server = createServer(
    { allowHalfOpen: true, noDelay: true, highWaterMark: MiB },
    (socket) => void admit(transfer, socket, port),
  );
  server.maxConnections = MOST_CONNECTIONS;
  await transfer.askGuest(({ forwards }, call) =>
    runtime.require(forwards, "forwarding ports").prepare(call),
  );
  await once(server.listen(localPort, "127.0.0.1"), "listening").catch(
    ({ code }: NodeJS.ErrnoException) => {
      throw refusal(
        code === "EACCES" ? "FORBIDDEN" : "CONFLICT",
        `Cannot listen on local port ${localPort} (${code}). Choose another localPort, or leave it out.`,
      );
    },
  );
  const unsubscribe = sandbox.subscribe((state) => state === "deleted" && transfer.end());
  const closed = runtime.caller
    .scoped(signal, () => new Promise(ignore))
    .catch(() => {
      unsubscribe();
      transfer.end();
      return new Promise((resolve) => server.close(resolve));
    });
  return { port: (server.on("error", ignore).address() as AddressInfo).port, closed };
}
