import { type ChildProcess, spawn } from "node:child_process";
import { closeSync, existsSync, openSync, readdirSync } from "node:fs";
import type { Variables } from "../contract/values.js";
import { readIfPresent } from "./identity.js";
import { SYSTEM_PATH } from "./programs.js";

export type Stdio = readonly ("pipe" | "ignore" | number)[];

const CLOSE_ON_EXEC = 0o2000000;

let inheritable: readonly number[] | undefined;

/**
 * Descriptors that this process inherited without close-on-exec. Node sets that flag on all that it
 * opens.
 */
function findInheritable(): number[] {
  if (!existsSync("/proc/self/fdinfo")) return [];
  return readdirSync("/proc/self/fdinfo")
    .map(Number)
    .filter((descriptor) => {
      const flags = readIfPresent(`/proc/self/fdinfo/${descriptor}`)?.match(
        /^flags:\s*(\d+)/m,
      )?.[1];
      return descriptor > 2 && flags !== undefined && !(parseInt(flags, 8) & CLOSE_ON_EXEC);
    });
}

/** Starts a host program in its own session, with none of this process's variables or open files. */
export function spawnClean(
  [program = "", ...args]: readonly string[],
  env: Variables = {},
  stdio: Stdio = ["pipe", "pipe", "pipe"],
): ChildProcess {
  inheritable ??= findInheritable();
  const slots = [...stdio];
  const nothing = openSync("/dev/null", "r");
  try {
    for (const descriptor of inheritable) slots[descriptor] ??= nothing;
    return spawn(program, args, {
      cwd: "/",
      env: { PATH: SYSTEM_PATH, ...env },
      stdio: Array.from(slots, (slot) => slot ?? "ignore"),
      detached: true,
    });
  } finally {
    closeSync(nothing);
  }
}
