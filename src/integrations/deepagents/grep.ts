import type { GrepMatch, GrepResult } from "deepagents";
import type { SandboxHandle } from "../../api/sandbox/handle.js";
import { MOST_OUTPUT_BYTES } from "../shell.js";

interface Search {
  readonly pattern: string;
  readonly root: string;
  readonly skip: string;
  readonly glob: string | null;
  readonly maxCount: number | null;
  readonly deadlineSeconds: number;
}

/** The pattern goes in a variable, because `find` would interpret a `{}` or `;` argument. */
const GREP = ["sh", "-c", 'exec grep -HnF -e "$PATTERN" "$@"', "sh"];

function matchesOf(line: string): GrepMatch[] {
  const [, path, number, text = ""] = /^(\/.*?):(\d+):(.*)$/s.exec(line) ?? [];
  return path ? [{ path, line: Number(number), text }] : [];
}

/**
 * Replaces the inherited search, which cannot skip a directory and so would match its own recorded
 * output.
 */
export async function grep(
  box: SandboxHandle,
  { pattern, root, skip, glob, maxCount, deadlineSeconds }: Search,
): Promise<GrepResult> {
  const files = ["-path", skip, "-prune", "-o", "-type", "f", "-name", glob || "*"];
  const output = await box.exec(
    {
      command: ["find", "-H", root, ...files, "-exec", ...GREP, "{}", "+"],
      env: { PATTERN: pattern },
      maxOutputBytes: MOST_OUTPUT_BYTES,
      deadlineSeconds,
    },
    { check: false },
  );
  const all = output.stdoutText().split("\n").flatMap(matchesOf);
  const matches = all.slice(0, maxCount ?? Infinity);
  return { matches, truncated: output.truncated || matches.length < all.length };
}
