import type { ImageReference } from "./references.js";

/** What a suspension or snapshot keeps. */
export const Preserve = {
  FILESYSTEM: "filesystem",
  FILESYSTEM_AND_MEMORY: "filesystem+memory",
} as const;

export type Preserve = (typeof Preserve)[keyof typeof Preserve];

/** An image that a build produced. It is usable only in the scope that built it. */
export interface PreparedImage {
  readonly id: string;
  readonly reference: ImageReference;
}

/** What a sandbox boots from. Make one with {@link Image}. */
export type ImageSource =
  | { readonly kind: "prepared"; readonly value: string; readonly reference?: ImageReference }
  | { readonly kind: "oci"; readonly value: string };

/** A Dockerfile on this machine, for `images.build()`. Make one with {@link Image}. */
export interface DockerfileSource {
  readonly kind: "dockerfile";
  readonly value: string;
  readonly context?: string | undefined;
}

/** Describes what a sandbox boots from. */
export const Image = {
  /** An image the provider already has: its id or name, or the `prepared` result of a build. */
  prepared: (image: string | PreparedImage): ImageSource =>
    image && typeof image === "object"
      ? { kind: "prepared", value: image.id, reference: image.reference }
      : { kind: "prepared", value: image },
  /** An OCI image reference, such as `python:3.12-slim`. */
  oci: (reference: string): ImageSource => ({ kind: "oci", value: reference }),
  /** A Dockerfile to build, or a directory that holds one. It copies from `context`, by default its own directory. */
  dockerfile: (path: string, options?: { context?: string | undefined }): DockerfileSource => ({
    ...options,
    kind: "dockerfile",
    value: path,
  }),
};

/** Each element of `argv` is literal. A `script` runs under `/bin/sh`, or with `shell` under bash if there is one. */
export type Command =
  | { readonly kind: "argv"; readonly argv: readonly string[] }
  | { readonly kind: "shell"; readonly script: string; readonly shell?: "bash" | undefined };

/** Environment variables, by name. */
export type Variables = Readonly<Record<string, string>>;
/** Text that is kept with a sandbox, and that lists filter by. */
export type Labels = Readonly<Record<string, string>>;

/** The least a sandbox needs. A provider may give more. */
export interface Resources {
  readonly vcpus?: number | undefined;
  readonly memoryMiB?: number | undefined;
}

/** Whether a sandbox may write to a mount. */
export type MountAccess = "read-write" | "read-only";

/** Whether `destroy()` may go ahead when writes to mounted volumes are not known to be durable. */
export type StoragePolicy = "require-durable" | "allow-unconfirmed";

/** What the provider does to a sandbox left idle. */
export interface IdleStop {
  readonly seconds: number;
  readonly action: "stop" | "suspend";
}

/** How to reach a port over HTTP. Treat a protected preview's `url` and `headers` as credentials. */
export interface Preview {
  readonly access: "public" | "protected";
  readonly url: string;
  /** Send these with each request, and do not follow redirects with them. */
  readonly headers?: Readonly<Record<string, string>>;
}

/** Which page of a list to read. */
export interface PageRequest {
  readonly limit: number;
  readonly cursor?: string | undefined;
}

/** A page may hold fewer items than asked for and still have a `nextCursor`. */
export interface Page<Item> {
  readonly items: readonly Item[];
  readonly nextCursor?: string | undefined;
}

/** What a directory entry is. */
export type FileType = "file" | "directory" | "symlink" | "other";

/** What `box.statFile()` says of an entry. */
export interface FileStat {
  readonly type: FileType;
  readonly size: number;
  /** Permission bits, such as `0o644`. */
  readonly mode: number;
  /** ISO 8601. */
  readonly modifiedAt: string;
}

/** One name in a directory. */
export interface DirectoryEntry {
  readonly name: string;
  readonly type: FileType;
}

/** One entry that `box.walkFiles()` reached. */
export interface WalkEntry extends DirectoryEntry {
  /** The walked path joined with `relativePath`. */
  readonly path: string;
  readonly relativePath: string;
  /** 1 for the walked directory's own entries. */
  readonly depth: number;
}

/** Which stream a piece of output came from. */
export type OutputStream = "stdout" | "stderr";

/** A terminal's size in characters. */
export interface TerminalSize {
  readonly columns: number;
  readonly rows: number;
}

export const SIGNAL_NAMES = [
  "SIGHUP",
  "SIGINT",
  "SIGQUIT",
  "SIGKILL",
  "SIGTERM",
  "SIGUSR1",
  "SIGUSR2",
] as const;

/** A signal that can be sent to a process. */
export type SignalName = (typeof SIGNAL_NAMES)[number];
