import * as z from "zod";
import { BeachsideError, NoExitCodeError } from "../../contract/errors.js";
import type { ActorDetails } from "../../contract/events.js";
import type { CommandQuery, CommandRequest, CommandStatus } from "../../contract/guest.js";
import type { ExecOutput } from "../../contract/output.js";
import { parse } from "../../contract/parse.js";
import { Deadline, HOLD_SECONDS, holdFor } from "../backoff.js";
import { neverSent, refusal, restate } from "../failures.js";
import { LiveOutput, type OutputListener } from "../live-output.js";
import { ignore } from "../notify.js";
import { keepAttached } from "../output-reader.js";
import type { Evidence, Plan, Ticket } from "../plan.js";
import type { SandboxActor } from "../sandbox.js";
import { claimed, identityIn, programOf, whenStopped } from "./claim.js";
import { verdict } from "./verdict.js";

/** Time for the guest to kill a command at its deadline and send the output back. */
const DEADLINE_GRACE_SECONDS = 30;

/** The defaults are for a reference from Beachside 0.1, which saved neither. */
const bounds = z.object({
  deadline: z.number().positive(),
  limit: z.int().nonnegative().default(1_048_576),
  keep: z.enum(["start", "end"]).default("start"),
});

const tooLate = (): BeachsideError =>
  refusal("UNAVAILABLE", "The sandbox was paused before the command arrived. Run it again.");

const vanished = (): BeachsideError => {
  const message = "The command started, but its record in the sandbox has been removed.";
  return new NoExitCodeError(message, { effect: "unknown" });
};

/** All of it is absent when recovered. */
export interface Execution {
  readonly request?: CommandRequest;
  readonly onOutput?: OutputListener | undefined;
  /** Gets an interpreter cell's value, displays and error, as JSON. */
  readonly onReport?: ((report: Uint8Array) => unknown) | undefined;
  /** Above 0, the one request that starts the command also brings its result. */
  readonly holdSeconds?: number;
}

/** The token has `deadline`, `limit`, `keep` and `check`, and `whole` if cut output is an error. */
export function planExec(
  sandbox: SandboxActor,
  ticket: Ticket,
  { request, onOutput, onReport, holdSeconds = 0 }: Execution = {},
): Plan<ExecOutput> {
  const { caller, settings } = sandbox.runtime;
  const { submission, token } = ticket;
  const { deadline, limit, keep } = parse(bounds, token, "recovery reference's token");
  const budgetSeconds = deadline + DEADLINE_GRACE_SECONDS;
  const query: CommandQuery = request ?? { ...identityIn(ticket), maxOutputBytes: limit, keep };
  const live = onOutput && new LiveOutput(onOutput);
  let details: ActorDetails = request
    ? { program: request.session?.kind === "interpreter" ? "python" : programOf(request.command) }
    : {};
  let output: ExecOutput | undefined;
  /** The start's reply, held back so that `onOutput` runs only once the start is confirmed. */
  let unread: CommandStatus | undefined;
  let wasPaused = false;
  let wasSeen = false;

  async function judge(status: CommandStatus | null): Promise<Evidence> {
    if (!status) return "absent";
    wasSeen = true;
    if (status.state === "running") return "pending";
    const ending = verdict(status, token);
    if (status.state === "ended") {
      const { exitCode, signal, cause } = status;
      details = { ...details, exitCode, signal, timedOut: cause === "timeout" };
      if (status.report) onReport?.(status.report);
      if (cause === "memory") token.outOfMemory = true;
      if (request?.discardsOutput) sandbox.release(submission);
    }
    if (ending instanceof BeachsideError) return { failed: await explain(ending) };
    output = ending;
    if (!live?.failure) return "done";
    const message =
      "onOutput threw (see this error's cause). The command ran to its end: see error.output.";
    const facts = { effect: "applied", output, ...live.failure } as const;
    return { failed: new BeachsideError("INTERNAL", message, facts) };
  }

  /** A command that vanished usually went with its sandbox, which makes the better message. */
  async function explain(error: BeachsideError): Promise<BeachsideError> {
    if (error.code !== "NO_EXIT_CODE") return error;
    await sandbox.refresh().catch(ignore);
    if (sandbox.allows("use")) return error;
    const message = `The command was cut short by its sandbox ${sandbox.id}: ${sandbox.fate}.`;
    return restate(error, { message });
  }

  async function look(signal: AbortSignal, hold: number): Promise<CommandStatus | null> {
    const status =
      unread ??
      (await sandbox.readGuest(
        ({ commands }, call, attempt) =>
          commands.observe({ ...query, from: live?.position }, holdFor(attempt, hold), call),
        { signal, extraSeconds: hold },
      ));
    unread = undefined;
    if (status && live) {
      const detach = keepAttached(sandbox, submission, () => live.position);
      await caller.scoped(signal, (scoped) => live.take(status, scoped)).finally(detach);
    }
    return status;
  }

  const bar = (signal: AbortSignal): Promise<boolean> =>
    sandbox.readGuest(({ claims }, call) => claims.bar(query, call), { signal });

  async function observe(signal: AbortSignal, holds: boolean): Promise<Evidence> {
    const hold = holds ? Math.ceil(Math.min(settings.holdSeconds, HOLD_SECONDS)) : 0;
    // The guest's deadline stands still in a paused sandbox, and so must the wait for it.
    const extension = new Deadline(wasPaused && holds ? budgetSeconds : 0);
    try {
      for (;;) {
        const status = await look(signal, hold);
        if (!status && wasPaused && !wasSeen && (await bar(signal))) return { failed: tooLate() };
        const hasMore = holds && (status?.page?.chunks.length ?? 0) > 0;
        if (status?.state !== "running" || (!hasMore && extension.passed))
          return await judge(status);
      }
    } catch (error) {
      if (sandbox.state !== "paused" || sandbox.mayHaveExpiredPaused || signal.aborted || !request)
        return whenStopped(sandbox, error as BeachsideError);
      wasPaused = true;
      return "pending";
    }
  }

  const stage = claimed(sandbox, query, token, {
    name: "run",
    held: true,
    budgetSeconds,
    async send(signal) {
      const given = { from: live?.position, ...(request ?? neverSent()) };
      const status = await sandbox.mutateGuest(
        ({ commands }, call) => commands.start(given, holdSeconds, call),
        { signal, secrets: Object.values(given.env), extraSeconds: holdSeconds },
      );
      if (!live) return judge(status);
      unread = status;
      return "pending";
    },
    observe: (signal, _accepted, holds) => observe(signal, holds),
    silence: vanished,
  });
  const result = (): ExecOutput => output ?? neverSent();
  const stages = [stage] as const;
  return { kind: "exec", resource: sandbox, stages, details: () => details, result, ...ticket };
}
