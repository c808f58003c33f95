import { refusal } from "../../actors/failures.js";
import { nesting, UNSAFE } from "./nesting.js";

/** What may be put into an `sh` template. An array gives one word for each element. */
export type ShellValue = string | number | bigint | readonly (string | number | bigint)[];

/** Bash expands the word after `>&` twice. */
const IN_DESCRIPTOR = />&\s*[^\s;&|)<>]*(?:"[^"]*|'[^']*)?$/;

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
