// Reads the answers of embedded/query.py.
import * as z from "zod";
import type { Call } from "../../contract/call.js";
import type { WalkRequest } from "../../contract/guest.js";
import { parseReply, refused } from "../../contract/results.js";
import type { DirectoryEntry, FileStat, WalkEntry } from "../../contract/values.js";
import { quote } from "../quote.js";
import { repeatable } from "../retry.js";
import { BRIEF_SECONDS, tidy, uploadScratch } from "../script.js";
import type { GuestTransport } from "../transport.js";
import { named } from "./errors.js";
import { fetchBytes, LONG_SECONDS, python } from "./scripts.js";

const LONGEST_INLINE_EXCLUSIONS = 16 * 1024;

const integer = z
  .string()
  .regex(/^-?\d+$/)
  .transform(Number);
const fileType = z.enum(["file", "directory", "symlink", "other"]);
const statFacts = z.tuple([fileType, integer, integer, integer]);
const entryFacts = z.tuple([integer, fileType, z.string()]);

export async function stat(
  transport: GuestTransport,
  path: string,
  followSymlinks: boolean,
  call: Call,
): Promise<FileStat | null> {
  const body = `bs_spool ${python("query", "stat", quote(path), String(followSymlinks))}`;
  const facts = await fetchBytes(transport, { action: `inspect ${named(path)}`, body }, call);
  if (facts.length === 0) return null;
  const [type, size, mode, modified] = parseReply(statFacts, facts.toString().split(" "), "stat");
  return { type, size, mode, modifiedAt: new Date(modified).toISOString() };
}

function* parseEntries(listing: Buffer): Generator<DirectoryEntry & { depth: number }> {
  for (let start = 0, end; (end = listing.indexOf(0, start)) >= 0; start = end + 1) {
    const facts = /^(\S+) (\S+) (.+)$/s.exec(listing.toString("utf8", start, end))?.slice(1);
    const [depth, type, name] = parseReply(entryFacts, facts, "a listing");
    yield { depth, type, name };
  }
}

/** Lists one entry more than is wanted, to show whether there are more. */
async function fetchListing(
  transport: GuestTransport,
  path: string,
  { maxDepth, maxEntries, exclude }: WalkRequest,
  call: Call,
): Promise<Buffer> {
  const exclusions = Buffer.from(exclude.join("\0"));
  const isInline = exclusions.length <= LONGEST_INLINE_EXCLUSIONS;
  const uploads = isInline ? [] : await uploadScratch(transport, exclusions, call);
  const limits = [maxDepth, maxEntries + 1].map(String);
  const inline = isInline ? exclusions.toString("hex") : "";
  const body = `bs_spool ${python("query", "walk", quote(path), ...limits, quote(inline), ...uploads)}`;
  const seconds = maxDepth > 1 ? LONG_SECONDS : BRIEF_SECONDS;
  try {
    return await fetchBytes(transport, { action: `list ${named(path)}`, body, seconds }, call);
  } finally {
    if (!isInline) await tidy(transport, `rm -f ${uploads.join(" ")}`, call);
  }
}

export async function list(
  transport: GuestTransport,
  path: string,
  maxEntries: number,
  call: Call,
): Promise<{ entries: DirectoryEntry[]; complete: boolean }> {
  const listing = await fetchListing(
    transport,
    path,
    { maxDepth: 1, maxEntries, exclude: [] },
    call,
  );
  const entries = Array.from(parseEntries(listing), ({ name, type }) => ({ name, type }));
  return { entries: entries.slice(0, maxEntries), complete: entries.length <= maxEntries };
}

export async function* walk(
  transport: GuestTransport,
  root: string,
  request: WalkRequest,
  call: Call,
): AsyncGenerator<WalkEntry> {
  const listing = await repeatable(() => fetchListing(transport, root, request, call), call);
  const prefix = root.endsWith("/") ? root : `${root}/`;
  const names: string[] = [];
  let count = 0;
  for (const { name, type, depth } of parseEntries(listing)) {
    if (++count > request.maxEntries) {
      throw refused(
        "OUTPUT_CAPACITY",
        `${named(root)} holds more than ${request.maxEntries} entries. Raise maxEntries, or narrow the walk with maxDepth or exclude.`,
      );
    }
    names.splice(depth - 1, names.length, name);
    const relativePath = names.join("/");
    yield { name, type, depth, relativePath, path: prefix + relativePath };
  }
}
