import type { ChildProcess } from "node:child_process";
import { once } from "node:events";
import type { Readable, Writable } from "node:stream";
import { json, text } from "node:stream/consumers";
import * as z from "zod";
import type { Variables } from "../contract/values.js";
import { sendSignal } from "./identity.js";
import { locate } from "./programs.js";
import { spawnClean } from "./spawn.js";
import { mapUsers } from "./user.js";

/** The number in bubblewrap of the first of `descriptors`. */
export const FIRST_DESCRIPTOR = 5;

const info = z.object({ "child-pid": z.int() });

interface Launch {
  readonly env?: Variables;
  readonly descriptors?: readonly number[];
  /** Gets the host's id of the first process, before that has run anything. */
  readonly onPid?: (pid: number) => void;
}

/**
 * Resolves when the child first writes to `ready`, and detaches from it. Rejects with its stderr if
 * it exits first.
 */
export async function untilReady(child: ChildProcess, ready: Readable): Promise<void> {
  const complaint = text(child.stderr as Readable).catch(() => "");
  try {
    await Promise.race([
      once(ready, "data"),
      once(child, "close").then(async () => {
        throw new Error((await complaint).trim() || `${child.spawnfile} ended early`);
      }),
    ]);
  } finally {
    for (const stream of child.stdio) stream?.destroy();
    child.unref();
  }
}

/**
 * Runs bubblewrap until its command writes something. The ids are mapped from here because
 * bubblewrap would nest a second user namespace, through which nsenter cannot get in.
 */
export async function launchBubblewrap(
  args: readonly string[],
  { env, descriptors = [], onPid }: Launch = {},
): Promise<void> {
  const handshake = ["--unshare-user", "--info-fd", "3", "--userns-block-fd", "4"];
  const stdio = ["ignore", "pipe", "pipe", "pipe", "pipe", ...descriptors] as const;
  const child = spawnClean([locate("bwrap"), ...handshake, ...args], env, stdio);
  if (child.pid === undefined) throw (await once(child, "error"))[0];
  const group = -child.pid;
  const admit = async (): Promise<void> => {
    const said = info.safeParse(await json(child.stdio[3] as Readable).catch(() => null));
    // With no info, bubblewrap has failed, and `untilReady` reports its stderr.
    if (!said.success) return;
    onPid?.(said.data["child-pid"]);
    mapUsers(said.data["child-pid"]);
    (child.stdio[4] as Writable).on("error", () => {}).end("\n");
  };
  try {
    await Promise.all([untilReady(child, child.stdout as Readable), admit()]);
  } catch (error) {
    sendSignal(group, "SIGKILL");
    throw error;
  }
}
