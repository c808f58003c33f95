// What a sandbox offers beside commands and files. Each method makes one attempt and is safe to repeat.
import type { Call } from "./call.js";

/** What `box.metrics()` says that a sandbox is using. */
export interface SandboxMetrics {
  /** Averaged over a quarter of a second. */
  readonly cpu: { readonly usedCores: number; readonly totalCores: number };
  /** What its processes hold, without the page cache. */
  readonly memory: { readonly usedBytes: number; readonly totalBytes: number };
  /** Of the filesystem that holds the home. */
  readonly disk: { readonly usedBytes: number; readonly totalBytes: number };
}

/**
 * What happened to a path, relative to the watch's root (""). `entry` means that a file or link
 * appeared, and `directory` that a directory did.
 */
export type WatchNotice = readonly [
  what: "entry" | "directory" | "modified" | "removed" | "overflow",
  path: string,
];

/**
 * Watches the directories that have been scanned with a watch's id. Calls on a watch that the
 * sandbox has lost fail with `ESTALE`.
 */
export interface WatchPort {
  /** Makes a watch that covers nothing yet. */
  open(id: string, root: string, call: Call): Promise<void>;
  /** Batches are numbered from 1. An empty one does not use up its number. */
  next(id: string, number: number, holdSeconds: number, call: Call): Promise<WatchNotice[]>;
  /** Frees it. Otherwise that happens after ten minutes without a call. */
  close(id: string, call: Call): Promise<void>;
}

/** Bytes for a forwarded connection. */
export interface Outgoing {
  /** How many were sent before. */
  readonly offset: number;
  /** Up to 16 MiB. Must be empty until the server has accepted the previous bytes. */
  readonly bytes: Uint8Array;
  /** No more will follow. */
  readonly ends: boolean;
}

/** TCP connections to a sandbox's loopback. A connection's failure has an errno name as `reason`. */
export interface ForwardPort {
  /** Throws unless connections can be made, and gets ready for the first. */
  prepare(call: Call): Promise<void>;
  /** Connects. The connection is dropped after five minutes without a call. */
  open(id: string, port: number, call: Call): Promise<void>;
  /** Sends bytes, and says whether the server has accepted all that was sent so far. */
  send(id: string, outgoing: Outgoing, holdSeconds: number, call: Call): Promise<boolean>;
  /** The server's bytes from `offset` on, which may be none yet. Null once its output has ended. */
  receive(
    id: string,
    offset: number,
    holdSeconds: number,
    call: Call,
  ): Promise<readonly Uint8Array[] | null>;
  /** Closes both directions. */
  close(id: string, call: Call): Promise<void>;
}
