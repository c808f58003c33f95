import { posix } from "node:path";

/** Where deepagents saves what does not fit a model's context. Only root could write there. */
const OFFLOADED = /^\/(large_tool_results|conversation_history)(\/|$)/;

/** Fits the paths that deepagents assumes to a sandbox whose user owns only a home. */
export class Paths {
  /** Where Beachside records commands and their output, on a provider that keeps only the home. */
  readonly records: string;
  readonly #home: string;
  readonly #cwd: string;

  constructor(home: string, cwd: string) {
    this.#cwd = cwd;
    this.#home = home;
    this.records = `${home}/.local/state/beachside`;
  }

  locate(path: string): string {
    if (OFFLOADED.test(path)) return `${this.#home}/.deepagents${path}`;
    // Absolute, or `find` and `awk` would read a leading `-` as an option.
    return path === "" || posix.isAbsolute(path) ? path : posix.resolve(this.#cwd, path);
  }

  /** A search with no path arrives as `/`, and would spend its limits on the system's files. */
  searchRoot(path: string): string {
    return path === "/" ? this.#cwd : posix.resolve(this.#cwd, this.locate(path));
  }

  withoutRecords<Entry extends { path: string }>(entries: readonly Entry[], root: string): Entry[] {
    return entries.filter(
      ({ path }) => !`${posix.resolve(root, path)}/`.startsWith(`${this.records}/`),
    );
  }
}
