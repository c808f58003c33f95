// The ways a file script is run: as a question, or as a change that takes effect once.
import type { Call } from "../../contract/call.js";
import { refused, unconfirmed } from "../../contract/results.js";
import { CLAIMS } from "../claims.js";
import { compact, invoke, quote } from "../quote.js";
import { isRefusal, mayPass, pause } from "../retry.js";
import { type Answer, BRIEF_SECONDS, randomId, runScript, tidy } from "../script.js";
import type { GuestTransport } from "../transport.js";
import { embedded } from "./embedded.generated.js";
import { type Attempt, expectOk } from "./errors.js";

/** For work that grows with a file or a tree. The provider's own limit may be lower. */
export const LONG_SECONDS = 600;

export const COMMON = compact(embedded["common.sh"]);
const ONCE = CLAIMS + compact(embedded["once.sh"]);
const MOUNTS = compact(embedded["mounts.sh"]);

/** A command that calls one of the Python helpers. `args` are shell words. */
export function python(helper: "query" | "change" | "tree", ...args: readonly string[]): string {
  const own = embedded[`${helper}.py`].replace(/^from common import .*$/m, "");
  return ["bs_python", quote(embedded["common.py"] + own), ...args].join(" ");
}

/** Defines bs_on_object_mount PATH. */
export function objectMountTest({ objectMounts = [] }: GuestTransport): string {
  if (objectMounts.length === 0) return "bs_on_object_mount() { false; }\n";
  return `${MOUNTS}bs_on_object_mount() { bs_under "$1" ${objectMounts.map(quote).join(" ")}; }\n`;
}

/** Source that answers with an error if the path is on a volume that cannot rename or link. */
export function refuseObjectMount(transport: GuestTransport, path: string): string {
  const test = `${invoke("bs_locate", path)}\n! bs_on_object_mount "$bs_path" || bs_fail mount\n`;
  return objectMountTest(transport) + test;
}

export interface FileScript extends Attempt {
  readonly body: string;
  readonly seconds?: number;
}

/** Runs a script that is safe to repeat. */
export async function ask(
  transport: GuestTransport,
  script: FileScript,
  call: Call,
): Promise<Answer> {
  const { body, seconds = BRIEF_SECONDS } = script;
  return expectOk(await runScript(transport, COMMON + body, seconds, call), script);
}

/** Runs a script that ends in `bs_spool`, and gives what it attached. */
export async function fetchBytes(
  transport: GuestTransport,
  script: FileScript,
  call: Call,
): Promise<Buffer> {
  const [bytes] = (await ask(transport, script, call)).attachments;
  if (!bytes) throw unconfirmed("The sandbox's answer was cut short.");
  return bytes;
}

export interface Change extends FileScript {
  /** Set when the claim's directory already holds staged bytes. */
  readonly id?: string;
  /** Scratch files to remove once the change is made or barred. */
  readonly uploads?: readonly string[];
  /** Goes ahead on a disk too full for a claim. */
  readonly freesSpace?: boolean;
}

/** Sends a change once. If the answer is lost, reads the sandbox's record of it. */
export async function change(transport: GuestTransport, script: Change, call: Call): Promise<void> {
  const { body, id = randomId(), uploads = [], seconds = BRIEF_SECONDS } = script;
  const leftovers = [
    ...uploads.map(quote),
    ...(script.id ? [`"$bs_root/claims/${id}/staged"`] : []),
  ];
  const discard = leftovers.length > 0 ? `rm -f ${leftovers.join(" ")}` : ":";
  const shared = `${ONCE}bs_discard() { ${discard}; }\n`;
  const once = [
    `${COMMON}${shared}bs_must_record=${script.freesSpace ? "" : "yes"}`,
    `bs_change() {\n${body}\nbs_answer ok\n}`,
    invoke("bs_once", id, "bs_change"),
  ].join("\n");
  const recall = (): Promise<Answer> =>
    runScript(transport, shared + invoke("bs_recall", id), BRIEF_SECONDS, call);

  let answer = await runScript(transport, once, seconds, call).catch(async (error: unknown) => {
    if (!isRefusal(error)) return reconcile(recall, error, call);
    if (leftovers.length > 0) await tidy(transport, discard, call);
    throw error;
  });
  while (answer.words[0] === "running")
    answer = await recall().catch((error: unknown) => reconcile(recall, error, call));
  if (answer.words[0] === "barred") {
    const message = `The request to ${script.action} never reached the sandbox, and can no longer take effect. Try again.`;
    throw refused("UNAVAILABLE", message, { retryable: true });
  }
  expectOk(answer, script);
}

async function reconcile(
  recall: () => Promise<Answer>,
  loss: unknown,
  call: Call,
): Promise<Answer> {
  const endsAt = performance.now() + call.reconcileSeconds * 1000;
  for (let attempt = 0; performance.now() < endsAt && !call.signal.aborted; attempt += 1) {
    try {
      return await recall();
    } catch (error) {
      if (!mayPass(error)) break;
      await pause(attempt, error, call);
    }
  }
  // That a look was refused says nothing about the change itself.
  throw isRefusal(loss) ? unconfirmed(loss.message) : loss;
}
