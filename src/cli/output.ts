// Tables for people, JSON for programs.

/** Labels and messages come from other people, and must not be able to drive the terminal. */
export function printable(text: string): string {
  return text.replace(
    /[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

export function table(rows: readonly (readonly string[])[]): string {
  const cells = rows.map((row) => row.map((cell) => printable(cell) || "-"));
  const widths: number[] = [];
  for (const row of cells)
    row.forEach(({ length }, at) => (widths[at] = Math.max(length, widths[at] ?? 0)));
  return cells
    .map(
      (row) =>
        `${row
          .map((cell, at) => cell.padEnd(widths[at] ?? 0))
          .join("  ")
          .trimEnd()}\n`,
    )
    .join("");
}

/** Prints `value` as JSON, or else `rows` as a table. */
export function print(
  { json }: { readonly json?: boolean },
  value: unknown,
  rows: readonly (readonly string[])[],
): void {
  process.stdout.write(json ? `${JSON.stringify(value, null, 2)}\n` : table(rows));
}

/** A remark for a person, printed only if stderr is a terminal. */
export function note(text: string): void {
  if (process.stderr.isTTY) process.stderr.write(`${printable(text)}\n`);
}

/** Such as `3m ago` or `in 2h`. */
export function relativeTime(time: string | null): string {
  if (time === null) return "";
  const ahead = (Date.parse(time) - Date.now()) / 1000;
  const units = [
    ["d", 86_400],
    ["h", 3600],
    ["m", 60],
  ] as const;
  const [unit, size] = units.find(([, seconds]) => Math.abs(ahead) >= 1.5 * seconds) ?? ["s", 1];
  const span = `${Math.round(Math.abs(ahead) / size)}${unit}`;
  return ahead > 0 ? `in ${span}` : `${span} ago`;
}

export function byteSize(bytes: number | null): string {
  if (bytes === null) return "";
  const power = Math.min(4, Math.floor(Math.log2(bytes || 1) / 10));
  return `${Number((bytes / 1024 ** power).toFixed(1))} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

export function newestFirst(
  one: { createdAt: string | null },
  other: { createdAt: string | null },
): number {
  return (other.createdAt ?? "").localeCompare(one.createdAt ?? "");
}
