import * as z from "zod";
import type { SandboxActor } from "../../actors/sandbox.js";
import { parse } from "../../contract/parse.js";
import { Transfer } from "../../transfers/transfer.js";
import { optionsOf, signalOptions, type SignalOptions } from "../options.js";
import * as schema from "../schemas.js";

/** The options of `box.forwardPort()`. Its `signal` also closes the forward. */
export interface ForwardOptions extends SignalOptions {
  /** The port to listen on here. By default, any free one. */
  localPort?: number | undefined;
}

/** A port on this machine's loopback that leads to one in a sandbox. */
export interface PortForward extends AsyncDisposable {
  /** The local port. */
  readonly port: number;
  /** `http://127.0.0.1:<port>`. */
  readonly url: string;
  /** Stops listening, and resets the connections that are open. Safe to repeat. */
  close(this: void): Promise<void>;
}

const forwardOptions = signalOptions.extend({
  localPort: z.int().min(0).max(65_535).default(0),
});

export async function forwardPort(
  actor: SandboxActor,
  port: number,
  options: unknown,
): Promise<PortForward> {
  const { runtime } = actor;
  const { signal, localPort } = optionsOf(runtime, forwardOptions, options);
  parse(schema.port, port, "port");
  runtime.require(runtime.declares.forwards, "forwarding ports");
  const { forward } = await import("../../transfers/forward.js");
  const transfer = new Transfer(actor, { signal });
  const listening = await transfer.opening(forward(transfer, port, localPort));
  const close = async (): Promise<void> => {
    transfer.end();
    await listening.closed;
  };
  const url = `http://127.0.0.1:${listening.port}`;
  return { port: listening.port, url, close, [Symbol.asyncDispose]: close };
}
