// Asks about claims: runtime/claims.py, or embedded/once.sh in an image without Python.
import * as z from "zod";
import type { Call } from "../contract/call.js";
import type { ClaimPort, ClaimStatus, Identity } from "../contract/guest.js";
import { parseReply } from "../contract/results.js";
import { embedded } from "./embedded.generated.js";
import { errorFor, type Explain, failureSchema, NoPythonError } from "./failures.js";
import { jsonOf } from "./frames.js";
import { type Link, shortFingerprint } from "./link.js";
import { compact, invoke } from "./quote.js";
import { BRIEF_SECONDS, holdFor, runScript, runHeld } from "./script.js";

/** Shell functions that make work run once. */
export const CLAIMS = compact(embedded["once.sh"]);
const SWEEP = compact(embedded["sweep.sh"]);

/** Shell source that removes old records and uploads. It needs `CLAIMS`. */
export const sweep = (): string => SWEEP + invoke("bs_sweep", Math.floor(Date.now() / 3_600_000));

const observed = z.discriminatedUnion("state", [
  z.object({ state: z.enum(["absent", "running", "barred", "lost"]) }),
  z.object({ state: z.literal("done"), value: z.unknown().optional() }),
  z.object({ state: z.literal("failed"), failure: failureSchema }),
]);

/** How the shell's functions take a fingerprint. */
export const shellFingerprint = ({ fingerprint }: Identity): string =>
  fingerprint ? shortFingerprint(fingerprint) : "-";

/** What a bar on this identity is named. */
export const barName = ({ id, sender }: Identity): string => (sender ? `${id}-${sender}` : id);

/** Falls back on the shell in an image without Python. */
export const orByShell =
  <Result>(work: () => Promise<Result>) =>
  (error: unknown): Promise<Result> =>
    error instanceof NoPythonError ? work() : Promise.reject(error);

export function createClaimPort(link: Link, explain?: Explain): ClaimPort {
  const { transport } = link;

  async function observeByShell(identity: Identity, seconds: number, call: Call): Promise<unknown> {
    const hold = holdFor(transport, seconds, call);
    const wait = invoke("bs_await", identity.id, shellFingerprint(identity), hold);
    const body = `${CLAIMS}${wait}\nbs_answer "$bs_state" "$bs_rest"`;
    const [state, ...rest] = (await runHeld(transport, body, hold, call)).words;
    if (state === "conflict") throw errorFor({ reason: state });
    return { state, failure: state === "failed" ? jsonOf(rest.join(" ")) : undefined };
  }

  async function barByShell(identity: Identity, call: Call): Promise<boolean> {
    const body = CLAIMS + invoke("bs_bar", identity.id, barName(identity));
    const { words } = await runScript(transport, body, BRIEF_SECONDS, call);
    if (words[0] === "unwritable") throw errorFor({ reason: words[0] });
    return parseReply(z.enum(["barred", "arrived"]), words[0], "a bar") === "barred";
  }

  return {
    async observe(identity, holdSeconds, call): Promise<ClaimStatus | null> {
      const value = await link
        .ask({ name: "claims.observe", identity, holdSeconds, hasShellPath: true }, call)
        .then(
          (reply) => reply.value,
          orByShell(() => observeByShell(identity, holdSeconds, call)),
        );
      const found = parseReply(observed, value, "a look at a claim");
      if (found.state === "failed")
        return { state: "failed", error: errorFor(found.failure, explain) };
      if (found.state === "done") return found;
      return found.state === "absent" ? null : { state: found.state };
    },

    bar: (identity, call) =>
      link.ask({ name: "claims.bar", identity, hasShellPath: true }, call).then(
        ({ value }) => parseReply(z.boolean(), value, "a bar"),
        orByShell(() => barByShell(identity, call)),
      ),
  };
}
