// Turns text and bytes into shell source that cannot be mistaken for code.

/**
 * Up to this size, `printf` escapes are quicker than starting `base64`, although three times as
 * long.
 */
const MOST_ESCAPED_BYTES = 512;

const octal = (bytes: Uint8Array): string =>
  Array.from(bytes, (byte) => `\\${byte.toString(8).padStart(3, "0")}`).join("");

/** One shell word, for source that may hold any UTF-8. */
export function literal(text: string): string {
  const pieces = text.split("'").map((piece) => piece && `'${piece}'`);
  return pieces.join("\\'") || "''";
}

/** One shell word, in ASCII whatever the text. */
export function quote(text: string): string {
  if (/^[\n -~]*$/.test(text)) return literal(text);
  // Command substitution drops final newlines, so they stay outside it.
  let end = text.length;
  while (text[end - 1] === "\n") end -= 1;
  return `"$(${printBytes(Buffer.from(text.slice(0, end)))})"${literal(text.slice(end))}`;
}

/** A command that prints these bytes. They are unreadable in it, so `pkill -f` cannot match them. */
export function printBytes(bytes: Uint8Array): string {
  return bytes.length <= MOST_ESCAPED_BYTES
    ? `printf '${octal(bytes)}'`
    : `printf %s ${Buffer.from(bytes).toString("base64")} | base64 -d`;
}

/** A line of source that calls a function or a program with literal arguments. */
export function invoke(name: string, ...args: readonly (string | number)[]): string {
  return [name, ...args.map((arg) => quote(String(arg)))].join(" ");
}

/** An embedded shell file without its comments and indentation, which every request would carry. */
export function compact(source: string): string {
  return source.replace(/^ *(#.*)?\n|^ +/gm, "");
}
