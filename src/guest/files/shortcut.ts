// Reads the later pieces of a large file by the provider's own download, past a slow channel.
import * as z from "zod";
import type { Call } from "../../contract/call.js";
import type { FilePiece, PieceRequest } from "../../contract/files.js";
import type { Link } from "../link.js";
import { MiB, pieceBytes } from "../script.js";

const versionReply = z.string().nullable().catch(null);

/** A piece must also fit in a frame, in case the helper has to read it after all. */
export const shortcutPieceBytes = (link: Link): number =>
  Math.min(link.replyBytes, pieceBytes(link.transport), 8 * MiB);

/** Undefined when the helper must read it, as when it has let go of the file or the file has shrunk. */
export async function readByShortcut(
  link: Link,
  { shortcut, inode, offset, length, reader, needsVersion }: PieceRequest,
  call: Call,
): Promise<FilePiece | undefined> {
  const { transport } = link;
  if (!transport.downloadRange || !shortcut || !inode || offset >= shortcut.size) return undefined;
  const { path, size } = shortcut;
  const expected = Math.min(length, size - offset);
  const chunks = await transport.downloadRange(path, offset, expected, call).catch(() => undefined);
  if (chunks?.reduce((sum, chunk) => sum + chunk.length, 0) !== expected) return undefined;

  const fetched = { name: "reading.fetched", args: { reader, length: expected } };
  // If this is lost, the helper only keeps the file open for longer.
  const reply = link.ask(fetched, call).catch(() => undefined);
  const version = needsVersion ? versionReply.parse((await reply)?.value) : null;
  const atEnd = expected < length;
  return { chunks, atEnd, size, inode, version, pieceBytes: shortcutPieceBytes(link) };
}
