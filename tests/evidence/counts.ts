import { afterAll } from "vitest";
import { IS_FULL_RUN, type Target } from "./targets.js";

/** Gives the function that counts a case. A full run prints the table after the file's tests. */
export function counter() {
  const table: Record<string, Record<string, number>> = {};
  afterAll(() => {
    if (IS_FULL_RUN) console.table(table);
  });
  return ({ name }: Target, ...columns: string[]) => {
    const row = (table[name] ??= {});
    for (const column of columns) row[column] = (row[column] ?? 0) + 1;
  };
}
