// File names are bytes. In a string, a byte that is not UTF-8 is the lone surrogate U+DC00 plus that
// byte, as in Python, so that every name leads back to its file.
import { isUtf8 } from "node:buffer";

const ESCAPE = 0xdc00;
export const ESCAPED_BYTE = /([\udc80-\udcff])/u;

export function nameFrom(bytes: Buffer): string {
  if (isUtf8(bytes)) return bytes.toString();
  return String.fromCharCode(...Array.from(bytes, (byte) => (byte < 0x80 ? byte : ESCAPE + byte)));
}

/** The path in a form that `node:fs` and `Buffer.from` turn into its exact bytes. */
export function exactPath(path: string): string | Buffer {
  if (!ESCAPED_BYTE.test(path)) return path;
  const parts = path
    .split(ESCAPED_BYTE)
    .map((part, index) => (index % 2 ? Buffer.of(part.charCodeAt(0) - ESCAPE) : Buffer.from(part)));
  return Buffer.concat(parts);
}

/** Joins a name to a path that is relative to a tree's root, which is itself "". */
export const under = (directory: string, name: string): string =>
  directory === "" ? name : `${directory}/${name}`;
