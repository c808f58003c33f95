// A script's answer, picked out of whatever else the provider's shell printed:
//
//   <TAG
//   ok 12          one line of words
//   :5             an attachment's size, then its base64
//   aGVsbG8=
//   @9000000 431   or its size and the name of the scratch files that hold it
//   >TAG
import { damaged } from "./frames.js";

export type Attachment = Buffer | { readonly size: number; readonly name: string };

export interface RawAnswer {
  readonly words: readonly string[];
  readonly attachments: readonly Attachment[];
}

function parseAttachment(record: string): Attachment {
  const [, size, name] = /^@(\d+) ([\d.]+)\n*$/.exec(record) ?? [];
  if (name) return { size: Number(size), name };
  const [header, length] = /^:(\d+)\n/.exec(record) ?? [];
  if (!header) throw damaged();
  const encoded = record.slice(header.length).replaceAll("\n", "");
  const bytes = Buffer.from(encoded, "base64");
  // Node's decoder skips what is not base64, so re-encoding is the only way to detect stray text.
  if (bytes.length !== Number(length) || bytes.toString("base64") !== encoded) throw damaged();
  return bytes;
}

/** Throws, with `effect: "unknown"`, unless the output holds a whole answer. */
export function parseAnswer(output: string, tag: string): RawAnswer {
  const text = output.replaceAll("\r\n", "\n");
  const opening = `<${tag}\n`;
  const end = text.indexOf(`\n>${tag}`);
  // Uses the last opening tag, since a replayed request's answer may follow part of the first
  // answer.
  const start = text.lastIndexOf(opening, end);
  if (end < 0 || start < 0) throw damaged();
  const [header = "", ...records] = text.slice(start + opening.length, end + 1).split(/^(?=[:@])/m);
  if (!/^[!-~][ -~]*\n$/.test(header)) throw damaged();
  return { words: header.trimEnd().split(" "), attachments: records.map(parseAttachment) };
}
