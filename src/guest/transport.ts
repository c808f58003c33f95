import type { Duplex } from "node:stream";
import type { Call } from "../contract/call.js";
import type { Variables } from "../contract/values.js";

/** What a provider must offer. `createGuest` builds everything else from it. */
export interface GuestTransport {
  /** Claims are named for it, so that a restored copy does not inherit its source's. */
  readonly sandboxId: string;
  /**
   * Runs a script once as the guest user, and returns its standard output.
   *
   * The script is ASCII and may be passed with `-c` or fed to the stdin of dash, bash, zsh or busybox
   * sh. It prints ASCII and ends within `seconds`. Noise around its output, merged stderr and a
   * replay by a proxy do no harm, and no exit code is needed: its last line proves that it ended.
   */
  run(script: string, seconds: number, call: Call): Promise<string>;
  /** Stores exact bytes at an absolute scratch path whose directory exists. Safe to repeat. */
  upload(path: string, bytes: Uint8Array, call: Call): Promise<void>;
  /** Fetches a whole regular file, at an absolute scratch path, of at most `limits.transferBytes`. */
  download(path: string, call: Call): Promise<Uint8Array>;
  /**
   * Fetches part of a file, following links. Give it where the channel is slow with bulk, as one
   * that carries base64 is. Large files then go by this and by `upload`.
   */
  downloadRange?(
    path: string,
    offset: number,
    length: number,
    call: Call,
  ): Promise<readonly Uint8Array[]>;
  readonly limits: TransportLimits;
  /** Without one, or when it cannot be opened, the same frames travel in `run` requests. */
  readonly channel?: GuestChannel | undefined;
  /** The sandbox's variables, which are then sent with each command. See `sealEnv`. */
  readonly env?: ((call: Call) => Promise<Variables>) | undefined;
  /** A file, absolute or relative to the home, of `export` lines that each command loads if it exists. */
  readonly envFile?: string | undefined;
  /** A directory that a stop keeps, absolute or relative to the home. By default one in /var/tmp. */
  readonly recordsDirectory?: string | undefined;
  /** The provider keeps the text of scripts, so variables, input and contents go by `upload`. */
  readonly recordsScripts?: boolean | undefined;
  /** Mount points with no rename or links. Only a plain overwrite may target a path under one. */
  readonly objectMounts?: readonly string[] | undefined;
}

/** How much one request to a guest can carry, and how long it can last. */
export interface TransportLimits {
  /** The longest script `run` takes. At least 120,000. */
  readonly scriptBytes: number;
  /** The most output `run` returns whole. At least 2 MiB. */
  readonly outputBytes: number;
  /** The longest one `run` may last. */
  readonly seconds: number;
  /** The most that one `upload` or `download` moves. */
  readonly transferBytes: number;
}

/** How to open an exact, two-way stream of bytes into the guest. Opening one never wakes it. */
export type GuestChannel =
  | {
      readonly over: "stdio";
      /** Runs a script as `run` does, with no time limit, and joins its stdin and stdout. */
      open(script: string, call: Call): Promise<ChannelStream>;
    }
  | {
      readonly over: "websocket";
      /** Opens a WebSocket to a port on the guest's loopback. Bytes travel as binary messages. */
      open(port: number, call: Call): Promise<ChannelStream>;
    };

/**
 * An open channel, with back-pressure. `destroy()` closes it; the opening call's signal does not.
 * A write that fails with `effect: "none"` was not sent, and its call goes by a request instead.
 */
export interface ChannelStream extends Duplex {
  /** Lets the process exit while the channel is open and idle. */
  unref?(): void;
  /** Undoes `unref`. */
  ref?(): void;
}
