// Reads, writes, `stat` and listings for an image without Python. Each answers as the helper would.
import type { Call } from "../../contract/call.js";
import type { Contents, Filling, PieceRequest, ScanRequest, Upload } from "../../contract/files.js";
import type { Identity } from "../../contract/guest.js";
import { exactPath, under } from "../../contract/names.js";
import { isUnexplainedRefusal, unconfirmed } from "../../contract/results.js";
import { errorFor, type Explain, NoPythonError } from "../failures.js";
import { damaged } from "../frames.js";
import type { Reply } from "../link.js";
import { CLAIMS, shellFingerprint, sweep } from "../once.js";
import { compact, invoke, printBytes, quote } from "../quote.js";
import { BRIEF_SECONDS, pieceBytes, randomId, runScript, scratchPath, tidy } from "../script.js";
import type { GuestTransport } from "../transport.js";
import { embedded } from "./embedded.generated.js";
import { ERRNO_CASES } from "./errors.js";

type Write = Extract<Filling, { kind: "write" }>;

const COMMON = `${compact(embedded["common.sh"])}bs_errno() { case $1 in\n${ERRNO_CASES}\n*) echo EIO ;; esac; }\n`;
const READ = compact(embedded["read.sh"]);
const WRITE = CLAIMS + compact(embedded["write.sh"]);
/** With the script and its path, and as base64, this fits the least `scriptBytes`. */
const MOST_INLINE_BYTES = 64 * 1024;
const LONG_SECONDS = 600;
const TYPES: Readonly<Record<number, string>> = {
  0o10: "file",
  0o04: "directory",
  0o12: "symlink",
};

/** Sets bs_path. The dot protects a name that ends in a newline. */
function locate(path: string): string {
  const exact = exactPath(path);
  if (typeof exact === "string") return `${invoke("bs_locate", path)}\n`;
  return `bs_path=$(${printBytes(exact)}; echo .)\nbs_locate "\${bs_path%.}"\n`;
}

/** Gives the words after `ok`. */
async function run(
  transport: GuestTransport,
  body: string,
  explain: Explain,
  call: Call,
  seconds = BRIEF_SECONDS,
): Promise<string[]> {
  const [verdict, ...words] = (await runScript(transport, COMMON + body, seconds, call)).words;
  if (verdict === "ok") return words;
  const [reason, partial] = words;
  if (verdict !== "error" || !reason) throw damaged();
  throw errorFor({ reason, partial: partial === "partial" }, explain);
}

/** The bytes that `bs_read_range` printed. They go in the answer itself, so that a full disk can still be read. */
function emitted(word = ""): Buffer {
  const bytes = Buffer.from(word, "base64");
  if (bytes.toString("base64") !== word || bytes.at(-1) !== "y".charCodeAt(0)) throw damaged();
  return bytes.subarray(0, -1);
}

const reply = (value: unknown, body: Buffer = Buffer.alloc(0)): Reply => ({
  value,
  body,
  pieces: [body],
});

export async function stat(
  transport: GuestTransport,
  { path, followSymlinks }: { path: string; followSymlinks: boolean },
  explain: Explain,
  call: Call,
): Promise<Reply> {
  const body = `${READ}${locate(path)}bs_describe ${followSymlinks ? "-L" : ""}`;
  const [hexMode, size, modified] = await run(transport, body, explain, call);
  if (hexMode === undefined) return reply(null);
  const mode = Number.parseInt(hexMode, 16);
  return reply([
    TYPES[mode >> 12] ?? "other",
    Number(size),
    mode & 0o7777,
    Math.round(Number(modified) * 1000),
  ]);
}

export async function readPiece(
  transport: GuestTransport,
  { path, offset, length, inode }: PieceRequest,
  explain: Explain,
  call: Call,
): Promise<Reply> {
  const body = READ + locate(path) + invoke("bs_read_range", offset, length);
  const [, size, modified, found, bytes] = await run(transport, body, explain, call);
  if (inode !== undefined && inode !== found) throw errorFor({ reason: "ESTALE" }, explain);
  const piece = emitted(bytes);
  return reply([Number(size), found, `${size}:${modified}`, piece.length < length], piece);
}

/** One directory a request. */
export async function scan(
  transport: GuestTransport,
  { root, directories: [directory = ""], after, gitignore }: ScanRequest,
  explain: Explain,
  call: Call,
): Promise<Reply> {
  if (gitignore || after !== undefined) throw new NoPythonError();
  const body = `${READ}${locate(under(root, directory))}bs_list`;
  const { words, attachments } = await runScript(transport, COMMON + body, LONG_SECONDS, call);
  const [verdict, reason = "EIO"] = words;
  const hasVanished = directory !== "" && ["ENOENT", "ENOTDIR"].includes(reason);
  if (verdict !== "ok" && !hasVanished) throw errorFor({ reason }, explain);
  const fields = (attachments[0]?.toString("latin1") ?? "").split("\0").slice(0, -1);
  const sorted = fields.sort((a, b) => (a.slice(1) < b.slice(1) ? -1 : 1));
  const start = Buffer.from(exactPath(`=${directory}`)).toString("latin1");
  return reply(null, Buffer.from([start, ...sorted, ""].join("\0"), "latin1"));
}

/** Checks the destination, and leaves it in bs_path. */
function check({ objectMounts = [] }: GuestTransport, change: Write): string {
  const { path, overwrite, parents, mode, isStream } = change;
  const mayBeInPlace = overwrite && mode === undefined && !isStream;
  const flags = [overwrite, parents, mayBeInPlace].map(String);
  return `${locate(path)}${invoke("bs_check", ...flags, ...objectMounts)}\n`;
}

export async function openUpload(
  transport: GuestTransport,
  { id, idleSeconds }: Upload,
  change: Write,
  explain: Explain,
  call: Call,
): Promise<void> {
  const open = invoke("bs_open_upload", id, Math.ceil(idleSeconds / 60));
  await run(transport, WRITE + check(transport, change) + open, explain, call);
}

/** Uploads the bytes as scratch files, and removes them again if that fails. */
async function uploadParcels(
  transport: GuestTransport,
  bytes: Uint8Array,
  parcels: readonly string[],
  explain: Explain,
  call: Call,
): Promise<void> {
  const most = pieceBytes(transport);
  try {
    for (const [index, parcel] of parcels.entries())
      await transport.upload(parcel, bytes.subarray(index * most, (index + 1) * most), call);
  } catch (error) {
    const measure = `rm -f ${parcels.join(" ")}\n${invoke("bs_need_room", bytes.length)}`;
    await run(transport, WRITE + measure, explain, call).catch((refusal: { reason?: string }) => {
      if (refusal.reason === "ENOSPC") throw refusal;
    });
    throw error;
  }
}

/**
 * Runs a script in which `bs_fill` prints the bytes. Every try at one request has the same `name`,
 * so the script that runs also removes the uploads of those that were lost.
 */
async function runWith(
  transport: GuestTransport,
  { name, bytes, body }: { name: string; bytes: Uint8Array; body: string },
  explain: Explain,
  call: Call,
): Promise<void> {
  const isInline = bytes.length <= (transport.recordsScripts ? 0 : MOST_INLINE_BYTES);
  const length = isInline ? 0 : Math.ceil(bytes.length / pieceBytes(transport));
  const parcels = Array.from({ length }, () => scratchPath(`${name}.${randomId()}`));
  const script = [
    `${WRITE}bs_parcels='${scratchPath(name)}.*'`,
    `bs_fill() { ${isInline ? printBytes(bytes) : invoke("cat", ...parcels)}; }`,
    isInline ? "" : sweep(),
    body,
  ].join("\n");
  let isUploaded = false;
  try {
    await uploadParcels(transport, bytes, parcels, explain, call);
    isUploaded = true;
    await run(transport, script, explain, call, LONG_SECONDS);
  } catch (error) {
    // An abort or a provider's refusal may have kept the script that removes them from running.
    if (!isInline && (call.signal.aborted || (isUploaded && isUnexplainedRefusal(error))))
      await tidy(transport, invoke("rm", "-f", ...parcels), call);
    throw error;
  }
}

export function writePiece(
  transport: GuestTransport,
  { id, offset, body }: { id: string; offset: number; body: Uint8Array },
  explain: Explain,
  call: Call,
): Promise<void> {
  const place = invoke("bs_write_piece", id, offset, body.length);
  // A replayed request finds its scratch file already removed. That ENOENT is not about the
  // destination.
  const unlessReplayed: Explain = (failure) =>
    failure.reason === "ENOENT"
      ? unconfirmed("Part of the stream went missing.")
      : explain(failure);
  // A heartbeat is an empty piece at offset 0, which must not share the first piece's name.
  const piece = { name: `${id}.${offset}-${body.length}`, bytes: body, body: place };
  return runWith(transport, piece, unlessReplayed, call);
}

export function discardUpload(transport: GuestTransport, id: string, call: Call): Promise<void> {
  return tidy(
    transport,
    `${CLAIMS}rm -f "$bs_kept"/${quote(id)}.upload ${scratchPath(id)}.*`,
    call,
  );
}

export function write(
  transport: GuestTransport,
  identity: Identity,
  change: Write & { contents: Contents },
  explain: Explain,
  call: Call,
): Promise<void> {
  const { contents, overwrite, mode } = change;
  const isInline = contents instanceof Uint8Array;
  const [size, upload] = isInline ? [contents.length, ""] : [contents.size, contents.upload.id];
  const publish = invoke("bs_write", identity.id, String(overwrite), mode?.toString(8) ?? "", size);
  const body = [
    `bs_change() {\n${invoke("bs_use_upload", upload)}\n${check(transport, change)}${publish}\n}`,
    invoke("bs_once", identity.id, shellFingerprint(identity), "bs_change"),
  ].join("\n");
  const bytes = isInline ? contents : new Uint8Array();
  return runWith(transport, { name: upload || identity.id, bytes, body }, explain, call);
}
