import { refusal } from "../../actors/failures.js";

/** What may be put into an `sh` template. An array gives one word for each element. */
export type ShellValue = string | number | bigint | readonly (string | number | bigint)[];

/** Inside these, quotes do not keep a value from being read as code. */
const UNSAFE: Readonly<Record<string, string>> = {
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
/** Bash expands the word after `>&` twice. */
const IN_DESCRIPTOR = />&\s*[^\s;&|)<>]*(?:"[^"]*|'[^']*)?$/;

/** The quotes, substitutions and comments that are still open at the end of this shell source. */
function nesting(source: string): string[] {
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
    if (ahead.startsWith("\\") && !isLiteral) at = (escapedAt = at + 1) + 1;
    else if (ahead.startsWith("$$")) at += 2;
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

function quoted(value: unknown): string {
  if (!["string", "number", "bigint"].includes(typeof value))
    throw refusal(
      "INVALID_ARGUMENT",
      `sh takes strings, numbers and arrays of them, not ${value === null ? "null" : typeof value}.`,
    );
  return `'${String(value).replaceAll("'", "'\\''")}'`;
}

/**
 * A command line in which every value is quoted, and an array is spread into words.
 * The text is taken as written, backslashes included.
 *
 * @example
 * await box.exec(sh`git checkout ${branch} -- ${paths}`);
 */
export function sh(template: TemplateStringsArray, ...values: readonly ShellValue[]): string {
  if (!Array.isArray(template.raw))
    throw refusal(
      "INVALID_ARGUMENT",
      "sh is a template tag: write sh`ls ${path}`, with no brackets.",
    );
  const [first = "", ...texts] = template.raw.map((text: string) =>
    text.replace(/\\(`|\$\{|.)/gs, (all, next: string) =>
      next === "`" || next === "${" ? next : all,
    ),
  );
  let [line, outline] = [first, first];
  for (const [index, value] of values.entries()) {
    const open = nesting(outline);
    const unsafe = open.map((each) => UNSAFE[each]).find(Boolean);
    const inner = open.at(-1) ?? "";
    if (typeof value !== "number" && IN_DESCRIPTOR.test(outline))
      throw refusal("INVALID_ARGUMENT", "sh cannot safely put text after >&. Write > FILE 2>&1.");
    const isEscaped = inner !== "'" && /(?<!\\)(?:\\\\)*[\\$]$/.test(outline);
    if (unsafe || isEscaped)
      throw refusal(
        "INVALID_ARGUMENT",
        `sh cannot safely put a value ${unsafe ? `inside ${unsafe}` : "after a \\ or a $"}.`,
      );
    // Quotes around the value are closed before it and opened again after it.
    const around = inner === "'" || inner === '"' ? inner : "";
    const words = [value]
      .flat()
      .map(quoted)
      .join(around ? "' '" : " ");
    line += around + words + around + (texts[index] ?? "");
    outline += `x${texts[index] ?? ""}`;
  }
  return line;
}
