import { posix } from "node:path";
import * as z from "zod";

/** How agent frameworks write: over what is there, and with missing parent directories made. */
export const REPLACE = { overwrite: true, parents: true } as const;

export const cwd = z.string().min(1).optional();

/** A path as a shell in `directory` would read it. `..` is left for the sandbox, which knows its links. */
export function within(directory: string | undefined, path: string): string {
  const isRelative = typeof path === "string" && path !== "" && !posix.isAbsolute(path);
  return directory !== undefined && isRelative ? `${directory}/${path}` : path;
}
