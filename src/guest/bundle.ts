// The runtime's Python, packed to travel in a script.
import { createHash } from "node:crypto";
import { deflateSync } from "node:zlib";
import { embedded } from "./embedded.generated.js";
import { compact, invoke } from "./quote.js";
import { embedded as runtime } from "./runtime.generated.js";
import { saltOf } from "./script.js";
import type { GuestTransport } from "./transport.js";

interface Bundle {
  /** Every module but the entry, compressed. */
  readonly code: Buffer;
  readonly entry: string;
  /** Names the helper, so that clients of different versions never share one. */
  readonly version: string;
}

let packed: Bundle | undefined;

/** Drops comments and docstrings but keeps their lines, so that a fault's line number is true. */
const bare = (source: string): string =>
  source
    .replace(/^ *"""[^]*?"""$/gm, (text) => text.replace(/[^\n]/g, ""))
    .replace(/^ *#.*$/gm, "");

export function bundle(): Bundle {
  if (packed) return packed;
  const { "entry.py": entry, ...modules } = runtime;
  const text = Object.entries(modules)
    .flatMap(([file, source]) => [file.replace(/\.py$/, ""), bare(source)])
    .join("\0");
  return (packed = {
    code: deflateSync(text, { level: 1 }),
    entry: Buffer.from(bare(entry)).toString("base64"),
    version: createHash("sha256").update(text).update(entry).digest("hex").slice(0, 12),
  });
}

/** Shell source that defines `bs_enter`, and fails if the image has no Python. */
export const FIND_PYTHON = `${compact(embedded["python.sh"])}bs_python=$(command -v python3)`;

/** Shell source that becomes runtime/entry.py. */
export function enter(
  transport: GuestTransport,
  mode: "stdio" | "request",
  ...rest: readonly string[]
): string {
  const { entry, version } = bundle();
  return invoke("bs_enter", entry, mode, version, saltOf(transport), ...rest);
}
