// Reads shell source far enough to say what a value that came next would be inside.

/** Inside these, quotes do not keep a value from being read as code. */
export const UNSAFE: Readonly<Record<string, string>> = {
  "`": "backticks; use $(...)",
  "((": "arithmetic",
  "${": "a ${...} expansion",
  "$'": "a $'...' string",
  "[": "an array's index",
  "#": "a comment",
  "<<": "a here-document; pass it as stdin",
  unclear: "or after $[, $$(, or an opener that a \\ splits; assign it to a variable first",
  "#?": "or after what may be a comment; put a plain space before the #, or quote it",
  case: "or after a quoted $(case ...); assign it to a variable first",
};
const CLOSERS: Readonly<Record<string, string>> = {
  "'": "'",
  '"': '"',
  "`": "`",
  "(": ")",
  "((": "))",
  "${": "}",
  "$'": "'",
  "[": "]",
  "#": "\n",
};
const OPENS_ANYWHERE = /^(?:\$?\(\(|\$\(|\$\{|`)/;
const OPENS_OUTSIDE_QUOTES = /^(?:\$'|['"(]|<<<|<<)/;
/** Shells differ on what these open, or on where it ends. */
const UNCLEAR = /^(?:\$\[|\$\$[({[]|\$\\\n|([(<])\\\n\1)/;
/** What comes before the `[` of `name[index]=` or `=([index]=`. */
const BEFORE_INDEX = /(?:(?:^|[\s;&|(])[A-Za-z_]\w*|=\((?:[^)]*\s)?)$/;

/** The quotes, substitutions and comments that are still open at the end of this shell source. */
export function nesting(source: string): string[] {
  const open: string[] = [];
  let hasHereDocument = false;
  let escapedAt: number | undefined;
  for (let at = 0; at < source.length;) {
    const [inner = "", ahead] = [open.at(-1), source.slice(at, at + 3)];
    const closer = CLOSERS[inner];
    const isLiteral = inner === "'" || inner === "#";
    const isQuoted = isLiteral || inner === '"' || inner === "$'";
    const opener =
      (isLiteral || inner === "$'" || (inner === '"' && ahead.startsWith("("))
        ? undefined
        : OPENS_ANYWHERE.exec(ahead)?.[0]) ??
      (isQuoted ? undefined : OPENS_OUTSIDE_QUOTES.exec(ahead)?.[0]);
    // The end of a here-document is not tracked, so no value may come after its start.
    if (hasHereDocument && ahead.startsWith("\n")) return ["<<"];
    // The `)` after a case pattern would be mistaken for the end of the substitution.
    if (inner === "(" && open.includes('"') && /^[\s;&|(]case\s/.test(source.slice(at - 1, at + 5)))
      return ["case"];
    if (!isLiteral && UNCLEAR.test(source.slice(at, at + 4))) return ["unclear"];
    if (ahead.startsWith("\\") && !isLiteral) {
      escapedAt = at + 1;
      at += 2;
    } else if (ahead.startsWith("$$")) at += 2;
    else if (closer && ahead.startsWith(closer)) at += open.pop() ? closer.length : 1;
    else if (opener) {
      hasHereDocument ||= opener === "<<";
      if (!opener.startsWith("<")) open.push(opener.replace(/^\$(?=\()/, ""));
      at += opener.length;
    } else {
      const before = source[at - 1] ?? "";
      const isBare = !isQuoted && inner !== "${";
      if (isBare && ahead[0] === "[" && (inner === "[" || BEFORE_INDEX.test(source.slice(0, at))))
        open.push("[");
      if (isBare && ahead.startsWith("#") && /^[\s;&|()<>]?$/.test(before)) {
        // A subshell's `)` ends a word, and a substitution's does not.
        if (before === ")" || escapedAt === at - 1) return ["#?"];
        open.push("#");
      }
      at += 1;
    }
  }
  return open;
}
