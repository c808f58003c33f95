// What the helper prints (`embedded/calls.py`): a line of JSON, and any output as an attachment.
import * as z from "zod";
import type { LogPage } from "../../contract/guest.js";
import { parseReply, unconfirmed } from "../../contract/results.js";
import type { Answer } from "../script.js";

const count = z.int().nonnegative();

const status = z
  .object({
    state: z.enum(["running", "exited", "lost"]),
    exitCode: count.nullable(),
    timedOut: z.boolean(),
    start: count,
    end: count,
  })
  .refine(({ state, exitCode }) => (state === "exited") === (exitCode !== null))
  .refine(({ start, end }) => start <= end);

const head = z.object({
  answer: z.enum([
    "done",
    // The helper could not run, or met a system error.
    "no-python",
    "no-helper",
    "unwritable",
    "failed",
    // Why a start or a control changed nothing.
    "absent",
    "conflict",
    "ENOENT",
    "ENOTDIR",
    "EACCES",
    "incomplete",
    "full",
    "closed",
    "ended",
    "lost",
  ]),
  errno: z.string().optional(),
  status: status.optional(),
  /** A file of the log to download, for a page too large to attach. */
  path: z
    .base64()
    .transform((text) => Buffer.from(text, "base64").toString())
    .optional(),
  /** Where in that file the page begins. */
  offset: count.default(0),
  cursor: count.optional(),
  /** The lengths of a page's chunks. They alternate between the streams, from `stream` on. */
  runs: z.array(count).default([]),
  stream: z.literal([0, 1]).default(0),
});

export type Reply = z.infer<typeof head> & { readonly data: Uint8Array };

export function readReply({ words, attachments }: Answer): Reply {
  const fields = parseReply(head, jsonOf(words.join(" ")), "a process call");
  return { ...fields, data: attachments[0] ?? new Uint8Array() };
}

export function statusOf(reply: Reply): z.infer<typeof status> {
  return reply.status ?? malformed();
}

/** The page that a reply describes, cut from `source`: the reply's data or the downloaded file. */
export function pageOf(reply: Reply, source: Uint8Array, asked: number): LogPage {
  const { runs, stream, offset } = reply;
  const latest = statusOf(reply);
  const first = reply.cursor ?? malformed();
  const length = runs.reduce((sum, run) => sum + run, 0);
  if (first < asked || offset + length !== source.length) malformed();

  let taken = 0;
  const chunks = runs.map((run, index) => ({
    stream: (stream + index) % 2 === 0 ? ("stdout" as const) : ("stderr" as const),
    bytes: source.subarray(offset + taken, offset + (taken += run)),
    cursor: first + taken,
  }));
  return {
    chunks: chunks.filter(({ bytes }) => bytes.length > 0),
    gap: first > asked,
    status: latest,
  };
}

function jsonOf(line: string): unknown {
  try {
    return JSON.parse(line);
  } catch {
    return malformed();
  }
}

function malformed(): never {
  throw unconfirmed("The reply to a process call was incomplete.");
}
