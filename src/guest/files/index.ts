// File calls go to the helper. In an image without Python, `shell.ts` makes those that it can.
import * as z from "zod";
import type { Call } from "../../contract/call.js";
import type {
  FetchedEntry,
  FileEdit,
  FilePiece,
  FilePort,
  PieceRequest,
} from "../../contract/files.js";
import type { Identity } from "../../contract/identity.js";
import { parseReply } from "../../contract/results.js";
import type { FileStat } from "../../contract/values.js";
import { damaged, MOST_FRAME_BYTES } from "../frames.js";
import type { Link, Reply } from "../link.js";
import { orByShell } from "../once.js";
import { MiB } from "../script.js";
import { deliver, SMALL_BYTES, uploadPieceBytes } from "./deliver.js";
import { attemptAt, explaining, named } from "./errors.js";
import { parseListings } from "./listings.js";
import * as shell from "./shell.js";
import { readByShortcut, shortcutPieceBytes } from "./shortcut.js";

/** For work that grows with a file or a tree. Past it, a change is followed by its record. */
const LONG_SECONDS = 600;

const size = z.int().nonnegative();
const mode = z.int().min(0).max(0o777);
const statReply = z
  .tuple([z.enum(["file", "directory", "symlink", "other"]), size, size, z.int()])
  .nullable();
const pieceReply = z.tuple([size, z.string(), z.string().nullable(), z.boolean()], z.string());
const fetchReply = z.array(
  z.union([
    z.tuple([z.literal("file"), mode, z.number(), z.string(), z.int().min(-1)]),
    z.tuple([z.literal("directory"), mode]),
    z.tuple([z.literal("symlink"), z.string()]),
    z.tuple([z.literal("gone")]),
  ]),
);

function statFrom(value: unknown): FileStat | null {
  const facts = parseReply(statReply, value, "stat");
  if (!facts) return null;
  const [type, bytes, bits, modified] = facts;
  return { type, size: bytes, mode: bits, modifiedAt: new Date(modified).toISOString() };
}

function entriesFrom({ value, body }: Reply, most: number): FetchedEntry[] {
  let offset = 0;
  const entries = parseReply(fetchReply.min(1).max(most), value, "a download").map(
    (facts): FetchedEntry => {
      if (facts[0] === "gone") return { type: "gone" };
      if (facts[0] === "directory") return { type: "directory", mode: facts[1] };
      if (facts[0] === "symlink") return { type: "symlink", target: facts[1] };
      const [type, bits, modifiedSeconds, inode, length] = facts;
      const bytes = length < 0 ? undefined : body.subarray(offset, (offset += length));
      return { type, mode: bits, modifiedSeconds, inode: inode || undefined, bytes };
    },
  );
  if (offset !== body.length) throw damaged();
  return entries;
}

export function createFilePort(link: Link): FilePort {
  const { transport } = link;
  const mounts = (): readonly string[] => transport.objectMounts ?? [];
  /** A single request has more overhead than a frame on a channel, so it carries larger pieces. */
  const readPieceBytes = (): number => Math.min(link.replyBytes, link.hasChannel ? MiB : 4 * MiB);

  async function readPiece(request: PieceRequest, call: Call): Promise<FilePiece> {
    const fetched = request.shortcut && (await readByShortcut(link, request, call));
    if (fetched) return fetched;
    // Most files end within the first piece, so that piece goes on the channel for small calls.
    const bulk = request.inode !== undefined;
    const most = Math.min(request.length, bulk ? Infinity : SMALL_BYTES);
    const wantsLink = !bulk && "downloadRange" in transport;
    const args = { ...request, length: most, wantsLink };
    // With a channel to itself it holds nothing up, so a larger file needs no second round trip.
    const allUpTo = Math.min(request.length, MOST_FRAME_BYTES);
    const argsIfAlone = allUpTo > most && !wantsLink ? { ...args, allUpTo } : undefined;
    const explain = explaining({ action: `read ${named(request.path)}` });
    const { value, pieces: chunks } = await link
      .ask({ name: "reading.piece", args, argsIfAlone, bulk, explain, hasShellPath: true }, call)
      .catch(orByShell(() => shell.readPiece(transport, args, explain, call)));
    const [bytes, inode, version, atEnd, path] = parseReply(pieceReply, value, "a read");
    const length = chunks.reduce((sum, chunk) => sum + chunk.length, 0);
    const longest = argsIfAlone ? allUpTo : most;
    if (length > longest || (length < most && !atEnd && !path)) throw damaged();
    const shortcut = path === undefined ? undefined : { path, size: bytes };
    const pieceBytes = shortcut ? shortcutPieceBytes(link) : readPieceBytes();
    return { chunks, atEnd, size: bytes, inode, version, pieceBytes, shortcut };
  }

  async function edit(identity: Identity, change: FileEdit, call: Call): Promise<void> {
    const { find, replace, ...plain } = change;
    const args = { ...plain, findBytes: Buffer.byteLength(find), mounts: mounts() };
    const body = Buffer.from(find + replace);
    const explain = explaining(attemptAt(change));
    const bulk = body.length > SMALL_BYTES;
    await link.ask(
      { name: "changes.make", args, body, identity, explain, bulk, isPrivate: true },
      call,
    );
  }

  return {
    readPiece,

    async stat(path, followSymlinks, call): Promise<FileStat | null> {
      const args = { path, followSymlinks };
      const explain = explaining({ action: `inspect ${named(path)}` });
      const { value } = await link
        .ask({ name: "reading.stat", args, explain, hasShellPath: true }, call)
        .catch(orByShell(() => shell.stat(transport, args, explain, call)));
      return statFrom(value);
    },

    async scan(request, call) {
      const args = { ...request, room: link.replyBytes - SMALL_BYTES / 4 };
      const bulk = request.after !== undefined;
      const explain = explaining({ action: `list ${named(request.root)}` });
      const { body } = await link
        .ask({ name: "listing.scan", args, bulk, explain, hasShellPath: true }, call)
        .catch(orByShell(() => shell.scan(transport, request, explain, call)));
      return parseListings(body, request);
    },

    async fetch(root, paths, call) {
      const args = { root, paths, room: Math.min(link.replyBytes, 4 * MiB) };
      const explain = explaining({ action: `download ${named(root)}` });
      const reply = await link.ask({ name: "listing.fetch", args, bulk: true, explain }, call);
      return entriesFrom(reply, paths.length);
    },

    async openUpload(upload, change, call): Promise<number> {
      const args = { ...change, upload, mounts: mounts() };
      const explain = explaining(attemptAt(change));
      const request = { name: "uploads.open", args, explain };
      if (change.kind !== "write") await link.ask(request, call);
      else {
        await link
          .ask({ ...request, hasShellPath: true }, call)
          .catch(orByShell(() => shell.openUpload(transport, upload, change, explain, call)));
      }
      return uploadPieceBytes(link);
    },

    async writePiece({ id }, change, offset, body, call): Promise<void> {
      const explain = explaining(attemptAt(change));
      const request = { name: "uploads.piece", args: { id, offset }, body, explain };
      await deliver(link, { ...request, hasShellPath: true }, call).catch(
        orByShell(() => shell.writePiece(transport, { id, offset, body }, explain, call)),
      );
    },

    async release(id, call): Promise<void> {
      await link
        .ask({ name: "leases.end", args: { id }, hasShellPath: true }, call)
        .catch(orByShell(() => shell.discardUpload(transport, id, call)));
    },

    async change(identity, change, call): Promise<void> {
      if (change.kind === "edit") return edit(identity, change, call);
      const { contents, ...plain } = { contents: undefined, ...change };
      const isInline = contents instanceof Uint8Array;
      const request = {
        name: "changes.make",
        args: { ...plain, ...(isInline ? {} : contents), mounts: mounts() },
        body: isInline ? contents : undefined,
        identity,
        seconds: LONG_SECONDS,
        explain: explaining(attemptAt(change)),
      };
      if (change.kind !== "write") return deliver(link, request, call);
      await deliver(link, { ...request, hasShellPath: true }, call).catch(
        orByShell(() => shell.write(transport, identity, change, request.explain, call)),
      );
    },
  };
}
