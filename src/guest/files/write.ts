import type { Call } from "../../contract/call.js";
import type { WriteRequest } from "../../contract/guest.js";
import { compact, invoke, printBytes } from "../quote.js";
import { uploadScratch } from "../script.js";
import type { GuestTransport } from "../transport.js";
import { embedded } from "./embedded.generated.js";
import { type Attempt, named, OVERWRITE_HINT } from "./errors.js";
import { change, LONG_SECONDS, objectMountTest, refuseObjectMount } from "./scripts.js";
import { stage } from "./stage.js";

/** With the script and its path, and as base64, this fits the least `scriptBytes`. */
const MOST_INLINE_BYTES = 64 * 1024;

const WRITE = compact(embedded["write.sh"]);

const attemptAt = (path: string): Attempt => ({
  action: `write ${named(path)}`,
  hints: { ...OVERWRITE_HINT, ENOENT: "Pass { parents: true } to make its directory." },
});

interface Contents {
  /** Shell source that puts the bytes in the file "$1". */
  readonly fill: string;
  readonly size: number;
  readonly isStream: boolean;
}

function writeScript(
  transport: GuestTransport,
  path: string,
  { overwrite, parents, mode }: WriteRequest,
  { fill, size, isStream }: Contents,
): string {
  const args = [path, overwrite, parents, mode?.toString(8) ?? "-", size, isStream].map(String);
  return `${WRITE}${objectMountTest(transport)}bs_fill() { ${fill}; }\n${invoke("bs_write", ...args)}`;
}

export async function write(
  transport: GuestTransport,
  path: string,
  bytes: Uint8Array,
  request: WriteRequest,
  call: Call,
): Promise<void> {
  const isInline = bytes.length <= (transport.recordsScripts ? 0 : MOST_INLINE_BYTES);
  const uploads = isInline ? [] : await uploadScratch(transport, bytes, call);
  const source = isInline ? printBytes(bytes) : invoke("cat", ...uploads);
  const fill = uploads.length === 1 ? `cp ${uploads[0]} "$1"` : `${source} | bs_store "$1"`;
  const contents = { fill, size: bytes.length, isStream: false };
  const body = writeScript(transport, path, request, contents);
  await change(transport, { ...attemptAt(path), body, uploads }, call);
}

export async function writeStream(
  transport: GuestTransport,
  path: string,
  chunks: AsyncIterable<Uint8Array>,
  request: WriteRequest,
  call: Call,
): Promise<number> {
  const attempt = attemptAt(path);
  const flags = [request.overwrite, request.parents].map(String);
  const check = WRITE + refuseObjectMount(transport, path) + invoke("bs_check", path, ...flags);
  const { id, size } = await stage(transport, chunks, { ...attempt, check }, call);
  const contents = { fill: `mv "$bs_dir/staged" "$1"`, size, isStream: true };
  const body = writeScript(transport, path, request, contents);
  await change(transport, { ...attempt, body, id, seconds: LONG_SECONDS }, call);
  return size;
}
