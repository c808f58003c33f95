// Runs shell source in a sandbox and brings back a checked answer.
import { createHash, randomBytes } from "node:crypto";
import type { Call } from "../contract/call.js";
import { BeachsideError } from "../contract/errors.js";
import { refused, unconfirmed } from "../contract/results.js";
import { embedded } from "./embedded.generated.js";
import { type Attachment, parseAnswer } from "./answer.js";
import { compact, invoke } from "./quote.js";
import type { GuestTransport } from "./transport.js";

export const MiB = 1024 * 1024;
/** How long a script that waits for nothing and moves little may take. */
export const BRIEF_SECONDS = 20;
/** Room for the default output limit, and within the least `outputBytes` once it is base64. */
const INLINE_BYTES = MiB + 4096;
const LARGEST_PIECE = 16 * MiB;

const PRELUDE = compact(embedded["prelude.sh"]);

export interface Answer {
  readonly words: readonly string[];
  readonly attachments: readonly Buffer[];
}

export const randomId = (): string => randomBytes(12).toString("hex");

/** Every provider can transfer files in /tmp. Uploads left there for an hour are swept. */
export const scratchPath = (name = randomId()): string => `/tmp/.beachside-${name}`;

/** The most that one upload or download moves. */
export const pieceBytes = ({ limits }: GuestTransport): number =>
  Math.min(limits.transferBytes, LARGEST_PIECE);

/** A number that tells this sandbox's sockets and processes from others' on the same kernel. */
export const saltOf = ({ sandboxId }: GuestTransport): number =>
  createHash("sha256").update(sandboxId).digest().readUIntBE(0, 6);

/** What opens every script. */
export function prelude(transport: GuestTransport, scratch = scratchPath()): string {
  const { sandboxId, recordsDirectory = "", envFile = "" } = transport;
  const sandbox = encodeURIComponent(sandboxId).replaceAll(".", "%2E");
  const sizes = [INLINE_BYTES, pieceBytes(transport)];
  const places = [saltOf(transport), recordsDirectory, envFile];
  return PRELUDE + invoke("bs_begin", sandbox, scratch, ...sizes, ...places);
}

/**
 * Sends `body` once, after embedded/prelude.sh. It must print one line of words, and may then call
 * `bs_attach`. An answer that is not whole throws with `effect: "unknown"`.
 */
export async function runScript(
  transport: GuestTransport,
  body: string,
  seconds: number,
  call: Call,
): Promise<Answer> {
  const tag = randomId();
  const scratch = scratchPath(tag);
  // One compound command, so that a script cut short runs nothing and nothing reads it as input.
  const script = [
    `{ printf '\\n<%s\\n' ${tag}; (`,
    prelude(transport, scratch),
    body,
    `exit 0) && printf '>%s\\n' ${tag}; } </dev/null 2>/dev/null\n`,
  ].join("\n");
  const output = await transport.run(script, Math.min(seconds, transport.limits.seconds), call);
  const { words, attachments } = parseAnswer(output, tag);
  if (attachments.every((each) => Buffer.isBuffer(each))) return { words, attachments };
  try {
    const fetched: Buffer[] = [];
    for (const each of attachments) fetched.push(await fetchStored(transport, scratch, each, call));
    return { words, attachments: fetched };
  } finally {
    await tidy(transport, `rm -f ${scratch}*`, call);
  }
}

async function fetchStored(
  transport: GuestTransport,
  scratch: string,
  attachment: Attachment,
  call: Call,
): Promise<Buffer> {
  if (Buffer.isBuffer(attachment)) return attachment;
  const { size, name } = attachment;
  const most = pieceBytes(transport);
  const pieces: Buffer[] = [];
  for (let index = 0; index * most < size; index += 1) {
    // The script has run by now, so even a refused download must not read as "no effect".
    const bytes = await transport
      .download(`${scratch}.${name}.${index}`, call)
      .catch((error: Error) => {
        throw unconfirmed(`The sandbox's answer could not be fetched. ${error.message}`);
      });
    if (bytes.length !== Math.min(most, size - index * most))
      throw unconfirmed("A download from the sandbox had the wrong length.");
    const piece = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
    pieces.push(piece);
  }
  return pieces.length === 1 && pieces[0] ? pieces[0] : Buffer.concat(pieces);
}

/**
 * Runs a script that answers after `holdSeconds` at the latest. A held request is silent, so only
 * its being overdue shows that the connection has died.
 */
export async function runHeld(
  transport: GuestTransport,
  body: string,
  holdSeconds: number,
  call: Call,
): Promise<Answer> {
  const seconds = holdSeconds + call.requestSeconds;
  const overdue = new AbortController();
  const forward = (): void => overdue.abort(call.signal.reason);
  const silence = (): Error => unconfirmed(`The sandbox was silent for ${seconds} s.`);
  const timer = setTimeout(() => overdue.abort(silence()), seconds * 1000);
  call.signal.throwIfAborted();
  call.signal.addEventListener("abort", forward);
  try {
    return await runScript(transport, body, holdSeconds + BRIEF_SECONDS, {
      ...call,
      signal: overdue.signal,
    });
  } catch (error) {
    throw overdue.signal.aborted && !call.signal.aborted ? silence() : error;
  } finally {
    clearTimeout(timer);
    call.signal.removeEventListener("abort", forward);
  }
}

/**
 * Removes scratch files, even after an aborted call, unless the client has closed. Never throws.
 */
export async function tidy(transport: GuestTransport, body: string, call: Call): Promise<void> {
  const reason: unknown = call.signal.reason;
  if (reason instanceof BeachsideError && reason.code === "CLIENT_CLOSED") return;
  const signal = call.signal.aborted ? AbortSignal.timeout(BRIEF_SECONDS * 1000) : call.signal;
  const script = `${body}\necho ok`;
  await runScript(transport, script, BRIEF_SECONDS, { ...call, signal }).catch(() => undefined);
}

/** Uploads bytes of any size, and gives the scratch files that hold them, in order. */
export async function uploadScratch(
  transport: GuestTransport,
  bytes: Uint8Array,
  call: Call,
): Promise<string[]> {
  const most = pieceBytes(transport);
  const paths: string[] = [];
  for (let start = 0; start < bytes.length; start += most) {
    const path = scratchPath();
    await transport
      .upload(path, bytes.subarray(start, start + most), call)
      .catch((error: Error) => {
        if (call.signal.aborted || (error instanceof BeachsideError && error.effect === "none"))
          throw error;
        // Only a scratch file can have changed.
        throw refused("UNAVAILABLE", error.message, { retryable: true });
      });
    paths.push(path);
  }
  return paths;
}

/** As `holdWithin`, and short enough that a dead connection is soon noticed. */
export const holdFor = (transport: GuestTransport, holdSeconds: number, call: Call): number =>
  holdWithin(transport, Math.min(holdSeconds, call.requestSeconds));

/** The longest that a script may wait for news and still answer in time, in whole seconds. */
export function holdWithin({ limits }: GuestTransport, holdSeconds: number): number {
  return Math.ceil(
    Math.min(holdSeconds, Math.max(limits.seconds - BRIEF_SECONDS, limits.seconds / 2)),
  );
}
