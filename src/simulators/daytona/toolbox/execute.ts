import { isUtf8 } from "node:buffer";
import { existsSync } from "node:fs";
import { basename } from "node:path";
import { buffer } from "node:stream/consumers";
import * as z from "zod";
import type { Machine } from "../../../host/index.js";
import { Refusal } from "../../kit/http.js";
import type { Account } from "../account.js";
import { bodyOf, DaemonRefusal } from "../errors.js";
import type { DaemonRoute } from "./proxy.js";

const SHELLS = ["/usr/bin/zsh", "/bin/zsh", "/usr/bin/bash", "/bin/bash"];
const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** Merges the streams, so that anything on standard error is a failure to start. */
const LAUNCHER = 'cd -- "$1" && exec "$0" 2>&1';

/** In Latin-1 text, a whole multi-byte character of UTF-8, or else one stray byte. */
const NON_ASCII =
  /([\xc2-\xdf][\x80-\xbf]|(?:\xe0[\xa0-\xbf]|[\xe1-\xec\xee\xef][\x80-\xbf]|\xed[\x80-\x9f])[\x80-\xbf]|(?:\xf0[\x90-\xbf]|[\xf1-\xf3][\x80-\xbf]|\xf4[\x80-\x8f])[\x80-\xbf]{2})|[\x80-\xff]/g;

const executeSchema = z.object({
  command: z.string().regex(/\S/, "command cannot be empty"),
  cwd: z.string().optional(),
  envs: z.record(z.string().regex(/^[A-Za-z_]\w*$/), z.string()).optional(),
  timeout: z.int().min(0).optional(),
});

type Execution = z.output<typeof executeSchema>;

export function executeRoute(route: DaemonRoute, account: Account): void {
  // Guests see the host's system directories, so the host's shells are theirs.
  const { hidePrograms } = account.kit.settings;
  const installed = SHELLS.find(
    (path) => existsSync(path) && !hidePrograms.includes(basename(path)),
  );

  route("POST /process/execute", "exec", async (c, guest) => {
    const { shell = installed ?? "sh", silentExecuteSeconds } = account.switches;
    const execution = await bodyOf(c, executeSchema, DaemonRefusal);
    const reply = await behindBalancer(execute(guest(), shell, execution), silentExecuteSeconds);
    return c.json(c.get("request").fault === "end-early" ? { result: "" } : reply);
  });
}

/** Feeds the command to a shell's input, and waits until nothing holds its output any more. */
async function execute(
  guest: Machine,
  shell: string,
  { command, cwd, envs, timeout }: Execution,
): Promise<{ exitCode: number; result: string }> {
  const program = await guest.spawn(["/bin/sh", "-c", LAUNCHER, shell, cwd || "."], { env: envs });
  let timedOut = false;
  const expire = (): void => {
    timedOut = true;
    program.kill();
  };
  const timer = timeout
    ? setTimeout(expire, Math.min(timeout * 1000, LONGEST_TIMER_MS))
    : undefined;
  try {
    program.stdin.end(command);
    const [output, complaint, exitCode] = await Promise.all([
      buffer(program.stdout),
      buffer(program.stderr),
      program.exited,
    ]);
    if (timedOut) {
      const code = "PROCESS_EXECUTION_TIMEOUT";
      throw new DaemonRefusal(408, "command execution timeout", { code });
    }
    if (complaint.length > 0) return { exitCode: -1, result: complaint.toString() };
    return { exitCode, result: lossyText(output) };
  } finally {
    clearTimeout(timer);
    program.release();
  }
}

/** Each bad byte becomes U+FFFD, as in Go. Node would fold some runs of them into one. */
function lossyText(bytes: Buffer): string {
  if (isUtf8(bytes)) return bytes.toString();
  const mended = bytes
    .toString("latin1")
    .replace(NON_ASCII, (_, character?: string) => character ?? "\xef\xbf\xbd");
  return Buffer.from(mended, "latin1").toString();
}

/** The command runs on after the load balancer has given up. */
function behindBalancer<Reply>(work: Promise<Reply>, seconds: number | undefined): Promise<Reply> {
  if (seconds === undefined) return work;
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => reject(new Refusal(504, "upstream timed out")), seconds * 1000);
    work.finally(() => clearTimeout(timer)).then(resolve, reject);
  });
}
