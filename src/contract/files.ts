import type { Call } from "./call.js";
import type { BeachsideError } from "./errors.js";
import type { Identity } from "./identity.js";
import type { DirectoryEntry, FileStat } from "./values.js";

/**
 * A sandbox's files. Each method makes one attempt, and all are safe to repeat: Beachside does the
 * retrying. A path's failure carries an errno name as `reason`. In a name, a byte that is not UTF-8
 * is the lone surrogate U+DC00 plus that byte.
 */
export interface FilePort {
  /** Null only when the entry is confirmed absent. */
  stat(path: string, followSymlinks: boolean, call: Call): Promise<FileStat | null>;
  /** Part of a regular file. */
  readPiece(request: PieceRequest, call: Call): Promise<FilePiece>;
  /** Lists the first directory asked for, and optionally more of them, parents first. */
  scan(request: ScanRequest, call: Call): Promise<Listing[]>;
  /** Reads the first of these entries under `root`, and optionally those that follow it. */
  fetch(root: string, paths: readonly string[], call: Call): Promise<FetchedEntry[]>;

  /**
   * Prepares to receive a change's contents, or throws if the change is bound to fail. Returns the
   * best piece size.
   */
  openUpload(upload: Upload, change: Filling, call: Call): Promise<number>;
  /** Stores one piece of an upload. An empty piece only keeps the upload from expiring. */
  writePiece(
    upload: Upload,
    change: Filling,
    offset: number,
    bytes: Uint8Array,
    call: Call,
  ): Promise<void>;
  /** Frees an upload that no change will use, or the file of a reader that stopped early. */
  release(id: string, call: Call): Promise<void>;

  /** Takes effect once, and is recorded for `ClaimPort`. A failed write leaves the old contents whole. */
  change(identity: Identity, change: FileChange, call: Call): Promise<void>;
}

/** Which bytes of a file to read. */
export interface PieceRequest {
  readonly path: string;
  readonly offset: number;
  /**
   * The first piece may come back shorter. Later pieces ask for at most `pieceBytes`, and are
   * shorter only at the file's end.
   */
  readonly length: number;
  /** Names one pass over the file, which may stay open for the pass's later pieces. */
  readonly reader: string;
  /** Where the pass will stop, if before the file's end. */
  readonly end?: number | undefined;
  /**
   * From the pass's first piece. If that file is gone and another has its path, the read is
   * `CONFLICT`.
   */
  readonly inode?: string | undefined;
  /** From the pass's first piece. */
  readonly shortcut?: FilePiece["shortcut"];
  /** Without this, a piece's `version` may be null. */
  readonly needsVersion?: boolean | undefined;
}

/** Some of a file's bytes, and the file as it was just before they were read. */
export interface FilePiece {
  readonly chunks: readonly Uint8Array[];
  readonly atEnd: boolean;
  /** Files in /proc report 0. */
  readonly size: number;
  readonly inode: string;
  /** Changes whenever the contents do. Null if they changed during this read. */
  readonly version: string | null;
  /** The best length for the next piece. */
  readonly pieceBytes: number;
  /** A path by which the provider's own download can read the open file, and the file's size. */
  readonly shortcut?: { readonly path: string; readonly size: number } | undefined;
}

/** Which directories to list. Links are followed in `root` only. */
export interface ScanRequest {
  readonly root: string;
  /** Relative to `root`, which is itself "". */
  readonly directories: readonly string[];
  /** Goes on with the first directory after this name. */
  readonly after?: string | undefined;
  /** Directories under those may be listed too, if their entries are no deeper than this. */
  readonly maxDepth: number;
  /** Also read each directory's `.gitignore`. */
  readonly gitignore: boolean;
  /** Adds each directory to this watch of `WatchPort`, just before listing it. */
  readonly watch?: string | undefined;
}

/** One directory of a scan. A subdirectory that has vanished is listed as empty. */
export interface Listing {
  readonly directory: string;
  /** Sorted by the bytes of their names. */
  readonly entries: readonly DirectoryEntry[];
  /** False when more entries follow these. */
  readonly complete: boolean;
  readonly gitignore?: string | undefined;
  readonly error?: BeachsideError | undefined;
}

/** One entry of a tree, as it was at one moment. `gone` also stands for a socket, FIFO or device. */
export type FetchedEntry =
  | { readonly type: "gone" }
  | { readonly type: "directory"; readonly mode: number }
  | { readonly type: "symlink"; readonly target: string }
  | {
      readonly type: "file";
      readonly mode: number;
      readonly modifiedSeconds: number;
      /** Shared by hard links to one file, and absent when it has only one name. */
      readonly inode?: string | undefined;
      /** Absent for a large file, which is read in pieces. */
      readonly bytes?: Uint8Array | undefined;
    };

/** Contents that are gathered in the sandbox piece by piece, out of sight until a change uses them. */
export interface Upload {
  readonly id: string;
  /** It is removed after this long without a piece. */
  readonly idleSeconds: number;
}

/** A change that needs contents. Those of `unpack` are the records of src/transfers/local/pack.ts. */
export type Filling =
  | {
      readonly kind: "write";
      readonly path: string;
      readonly overwrite: boolean;
      readonly parents: boolean;
      /** Without it, an overwritten file keeps its mode and a new one gets `0o644`. */
      readonly mode?: number | undefined;
      /** A streamed file must appear whole, so it is refused on a mount that cannot rename. */
      readonly isStream: boolean;
    }
  | { readonly kind: "unpack"; readonly path: string; readonly overwrite: boolean };

/** Bytes sent with the change itself, up to 16 MiB, or an upload that was filled beforehand. */
export type Contents = Uint8Array | { readonly upload: Upload; readonly size: number };

/** Replaces text. Unless `all` is set, it must be in the file exactly once. */
export interface FileEdit {
  readonly kind: "edit";
  readonly path: string;
  readonly find: string;
  readonly replace: string;
  readonly all: boolean;
}

/** Every way to change files. */
export type FileChange =
  | (Filling & { readonly contents: Contents })
  | FileEdit
  | { readonly kind: "mkdir" | "remove"; readonly path: string; readonly recursive: boolean }
  | {
      readonly kind: "copy" | "move";
      readonly source: string;
      readonly path: string;
      readonly overwrite: boolean;
    };

/** How far a transfer has got. */
export interface TransferProgress {
  /** Bytes of file contents moved so far. It never decreases. */
  readonly bytes: number;
  /** Known only for a file that is being read. */
  readonly totalBytes?: number;
}

/** One change that `box.watchFiles()` saw. */
export interface FileEvent {
  /** A rename is `removed` and `created`. After `missed`, anything under `path` may have changed. */
  readonly type: "created" | "modified" | "removed" | "missed";
  /** Relative to the watched directory, which is itself ".". */
  readonly path: string;
}
