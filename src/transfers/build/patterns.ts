// Which paths of a build's context are sent: those that the Dockerfile copies, less `.dockerignore`.
import { posix } from "node:path";
import ignore from "ignore";

/** As Docker reads one: always from the context's root, and covering all that is below a match. */
class Pattern {
  readonly #segments: readonly string[];
  readonly #matcher;

  constructor(text: string) {
    this.#segments = posix.normalize(`/${text}`).split("/").filter(Boolean);
    this.#matcher = ignore({ ignorecase: false, allowRelativePaths: true }).add(
      `/${this.#segments.join("/") || "*"}`,
    );
  }

  covers(path: string): boolean {
    return this.#matcher.ignores(path);
  }

  /** Whether it could match something inside this directory. */
  leadsInto(directory: string): boolean {
    const depth = directory.split("/").length;
    const head = this.#segments.slice(0, depth);
    if (head.includes("**")) return true;
    return depth < this.#segments.length && new Pattern(head.join("/")).covers(directory);
  }
}

const EVERYTHING = ".";

function linesOf(text: string): string[] {
  return text
    .replace(/^\uFEFF/, "")
    .split(/\r?\n/)
    .filter((line) => line.trim() !== "" && !line.trimStart().startsWith("#"));
}

/** The paths that a Dockerfile takes from its context. Where that is not plain to see, all of it. */
export function sourcesOf(dockerfile: string): string[] {
  if (/^\W*#\s*escape\s*=/im.test(dockerfile)) return [EVERYTHING];
  const instructions = linesOf(dockerfile)
    .join("\n")
    .replace(/\\[ \t]*\n/g, "")
    .split("\n");
  return instructions.flatMap((line) => {
    const [, verb = "", flags = "", rest = ""] = /^\s*(\w+)\s+((?:--\S+\s+)*)(.*)/.exec(line) ?? [];
    if (/^RUN$/i.test(verb)) {
      const mounts = flags.split(/\s+/).filter((flag) => flag.startsWith("--mount="));
      return mounts.some((flag) => !/from=|type=(?!bind)/.test(flag)) ? EVERYTHING : [];
    }
    if (!/^(COPY|ADD)$/i.test(verb) || flags.includes("--from=")) return [];
    const words = /^\[\s*"/.test(rest)
      ? rest.match(/(?<=[[,]\s*")[^"]*/g)
      : rest.trim().split(/\s+/);
    return (words ?? [])
      .slice(0, -1)
      .filter((word) => !/^(<<|git@|https?:\/\/)/.test(word))
      .map((word) => (/[$"'\\]/.test(word) ? EVERYTHING : word));
  });
}

export interface Selection {
  includes(path: string): boolean;
  /** Whether anything inside this directory could be included. */
  enters(directory: string): boolean;
}

export function select(sources: readonly string[], dockerignore: string): Selection {
  const wanted = sources.map((source) => new Pattern(source));
  const rules = linesOf(dockerignore)
    .map((line) => line.trim())
    .map((line) => ({
      keeps: line.startsWith("!"),
      pattern: new Pattern(line.replace(/^!\s*/, "")),
    }));
  // Unlike in a `.gitignore`, a later line can take back a path inside a directory that is left out.
  const isKept = (path: string): boolean =>
    rules.findLast(({ pattern }) => pattern.covers(path))?.keeps ?? true;
  return {
    includes: (path) => wanted.some((each) => each.covers(path)) && isKept(path),
    enters: (path) =>
      wanted.some((each) => each.covers(path) || each.leadsInto(path)) &&
      (isKept(path) || rules.some(({ keeps, pattern }) => keeps && pattern.leadsInto(path))),
  };
}
