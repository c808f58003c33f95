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

/** What happened to a path under a watch's root, which is itself "". `entry` and `directory` appeared. */
export type WatchNotice = readonly [
  what: "entry" | "directory" | "modified" | "removed" | "overflow",
  path: string,
];

/** A watch covers the directories that have been scanned with its id. One that is lost is `ESTALE`. */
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
  /** Up to 16 MiB. Empty until the server has taken the last. */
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
  /** Whether the server has taken all that was sent. */
  send(id: string, outgoing: Outgoing, holdSeconds: number, call: Call): Promise<boolean>;
  /** What follows `offset`, which may be nothing yet. Null at the end. */
  receive(
    id: string,
    offset: number,
    holdSeconds: number,
    call: Call,
  ): Promise<readonly Uint8Array[] | null>;
  /** Closes both directions. */
  close(id: string, call: Call): Promise<void>;
}
