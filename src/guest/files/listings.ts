// Reads a scan. Its fields each end in a NUL, and their first character says what they are:
//
//   =DIRECTORY     starts a listing       fNAME dNAME lNAME oNAME    an entry and its type
//   iPATTERNS      its .gitignore         +    more entries follow    !REASON    it cannot be listed
import { isUtf8 } from "node:buffer";
import type { Listing, ScanRequest } from "../../contract/files.js";
import { nameFrom, under } from "../../contract/names.js";
import type { DirectoryEntry, FileType } from "../../contract/values.js";
import { errorFor } from "../failures.js";
import { damaged } from "../frames.js";
import { explaining, named } from "./errors.js";

const TYPES: Readonly<Record<string, FileType>> = {
  f: "file",
  d: "directory",
  l: "symlink",
  o: "other",
};
/** A name becomes part of a local path, and the sandbox is not trusted. */
const NOT_A_NAME = /^\.{0,2}$|\//;

/** Each name is decoded alone, so that it reads the same in every path that holds it. */
const decode = (body: Buffer): string =>
  isUtf8(body)
    ? body.toString()
    : body.toString("latin1").replaceAll(/[^\0/]+/g, (run) => nameFrom(Buffer.from(run, "latin1")));

type Draft = { -readonly [Key in keyof Listing]: Listing[Key] } & { entries: DirectoryEntry[] };

export function parseListings(body: Buffer, { root, directories }: ScanRequest): Listing[] {
  const listings: Draft[] = [];
  for (const field of decode(body).split("\0").slice(0, -1)) {
    const [letter, text] = [field.charAt(0), field.slice(1)];
    const [listing, type] = [listings.at(-1), TYPES[letter]];
    if (letter === "=") listings.push({ directory: text, entries: [], complete: true });
    else if (!listing) throw damaged();
    else if (type && !NOT_A_NAME.test(text)) listing.entries.push({ name: text, type });
    else if (letter === "i") listing.gitignore = text;
    else if (letter === "+" && listing.entries.length > 0) listing.complete = false;
    else if (letter === "!") {
      const path = listing.directory ? under(root.replace(/\/$/, ""), listing.directory) : root;
      listing.error = errorFor({ reason: text }, explaining({ action: `list ${named(path)}` }));
    } else throw damaged();
  }
  if (listings.length === 0 || listings[0]?.directory !== directories[0]) throw damaged();
  return listings;
}
