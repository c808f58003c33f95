import ignore, { type Ignore } from "ignore";

export interface Exclusions {
  readonly exclude: readonly string[];
  readonly gitignore: boolean;
}

const patterns = (): Ignore => ignore({ ignorecase: false, allowRelativePaths: true });

/** Rewrites a line of a directory's `.gitignore` to mean the same from the tree's root. */
function fromRoot(line: string, directory: string): string {
  if (directory === "" || /^(#|\s*$)/.test(line)) return line;
  const [negation, pattern] = line.startsWith("!") ? ["!", line.slice(1)] : ["", line];
  const isAnchored = /\/./.test(pattern.trimEnd());
  const base = directory.replaceAll(/[\\*?[]/g, "\\$&");
  return `${negation}/${base}/${isAnchored ? pattern.replace(/^\//, "") : `**/${pattern}`}`;
}

/** Which entries of a tree are left out. Paths are relative to its root. */
export interface Filter {
  /** Whether `within` has a use for the contents of a `.gitignore`. */
  readonly readsGitignore: boolean;
  excludes(path: string, isDirectory: boolean): boolean;
  /** The filter for a directory's entries. */
  within(directory: string, gitignore: string | undefined): Filter;
}

export function patternFilter({ exclude, gitignore: readsGitignore }: Exclusions): Filter {
  // Apart from the tree's own patterns, so that none of those can take back one of the caller's.
  const named = exclude.length > 0 ? patterns().add(exclude) : undefined;
  const level = (found?: Ignore): Filter => ({
    readsGitignore,
    excludes(path, isDirectory) {
      const subject = isDirectory ? `${path}/` : path;
      return Boolean(named?.ignores(subject) || found?.ignores(subject));
    },
    within(directory, gitignore) {
      if (!gitignore) return this;
      const lines = gitignore.replace(/^\uFEFF/, "").split(/\r?\n/);
      const own = lines.map((line) => fromRoot(line, directory));
      return level(
        patterns()
          .add(found ?? [])
          .add(own),
      );
    },
  });
  return level();
}
