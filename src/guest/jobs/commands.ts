import type { Call } from "../../contract/call.js";
import { BeachsideError } from "../../contract/errors.js";
import type { CommandPort, CommandQuery, CommandStatus } from "../../contract/guest.js";
import { unconfirmed } from "../../contract/results.js";
import { errorFor } from "../failures.js";
import { cancelFormer, observeFormer } from "../former/index.js";
import { damaged, joined } from "../frames.js";
import type { Link, Reply } from "../link.js";
import { orByShell } from "../once.js";
import { startRequest, type WithEnv } from "./launch.js";
import { endedWith, explainJob, FORMER, NOT_STARTED, pageOf, reportOf } from "./replies.js";
import { ShellCommands } from "./shell.js";

/** How long a cancelled command has between SIGTERM and SIGKILL. */
const GRACE_SECONDS = 2;
/**
 * The most output in a first reply. More would delay small calls, so the rest uses the bulk
 * channel.
 */
const FIRST_PART_BYTES = 1024 * 1024;
const MOST_RELEASED_AT_ONCE = 64;

/** What a record says of a command that never ran. */
const REFUSALS = [
  ...Object.keys(NOT_STARTED),
  "barred",
  "conflict",
  "ENOENT",
  "ENOTDIR",
  "EACCES",
  "EAGAIN",
  "ENOMEM",
  "EMFILE",
];

const hasReason = (error: unknown, ...reasons: string[]): error is BeachsideError =>
  error instanceof BeachsideError && reasons.includes(error.reason ?? "");

const orFormer =
  <Result>(work: () => Promise<Result>) =>
  (error: unknown): Promise<Result> =>
    hasReason(error, FORMER) ? work() : Promise.reject(error);

export function createCommandPort(
  link: Link,
  withEnv: WithEnv,
): CommandPort & { flush: (call: Call) => Promise<void> } {
  const { transport } = link;
  const shell = new ShellCommands(transport);
  /** Commands whose output this client has, and which the next start removes. */
  const delivered: string[] = [];
  /** Commands whose output is on its way, and which a purge must spare. */
  const awaited = new Set<CommandQuery>();

  const lookArgs = ({
    maxOutputBytes: limit,
    keep,
    from,
    formerFingerprints,
  }: CommandQuery): object => ({
    capture: { limit, keep },
    offset: 0,
    room: FIRST_PART_BYTES,
    formerFingerprints,
    ...from,
  });

  async function statusOf(
    query: CommandQuery,
    reply: Reply,
    call: Call,
  ): Promise<CommandStatus | null> {
    const report = reportOf(reply.value);
    if (report.state === "absent") return null;
    if (report.state === "barred") throw errorFor({ reason: "barred" });
    const { rest, ...page } = pageOf(report, reply.pieces, query.from?.cursor ?? Infinity);
    const { ending, resultBytes } = report;
    if (!ending || resultBytes === undefined) return { state: "running", page };
    let size = rest.reduce((sum, piece) => sum + piece.length, 0);
    while (resultBytes !== null && size < resultBytes) {
      const args = {
        ...lookArgs({ ...query, from: undefined }),
        offset: size,
        room: link.replyBytes,
      };
      const { pieces } = await link
        .ask({ name: "jobs.look", identity: query, args, bulk: true }, call)
        // The command has run, so not even a refusal may read as "no effect".
        .catch((error: Error) => Promise.reject(unconfirmed(error.message)));
      if (pieces.length === 0) throw damaged();
      for (const piece of pieces) size += piece.length;
      rest.push(...pieces);
    }
    return { ...endedWith(ending, resultBytes === null ? null : joined(rest)), page };
  }

  async function awaiting<Result>(query: CommandQuery, work: Promise<Result>): Promise<Result> {
    awaited.add(query);
    return work.finally(() => awaited.delete(query));
  }

  async function stop(name: string, id: string | undefined, call: Call): Promise<void> {
    const args = { graceSeconds: GRACE_SECONDS };
    const identity = id === undefined ? undefined : { id };
    await link
      .ask(
        {
          name,
          identity,
          args,
          holdSeconds: GRACE_SECONDS,
          hasShellPath: true,
          explain: explainJob(),
        },
        call,
      )
      .catch(orByShell(() => shell.stop(id, GRACE_SECONDS, call)))
      .catch(orFormer(() => cancelFormer(transport, id ?? "", call)))
      .catch((error: unknown) => hasReason(error, ...REFUSALS) || Promise.reject(error));
  }

  return {
    async start(given, holdSeconds, call): Promise<CommandStatus> {
      const request = await withEnv(given, call);
      const { stdin, deadlineSeconds, discardsOutput, from, session, stopsWhenFull, user } =
        request;
      const hasShellPath = !from && !session && user === undefined;
      const released = delivered.splice(0, MOST_RELEASED_AT_ONCE);
      const more = { ...lookArgs(request), stdin: "closed", deadlineSeconds, discardsOutput };
      const start = startRequest(request, stdin, {
        ...more,
        session,
        stopsWhenFull,
        delivered: released,
      });
      const asked = link.ask({ ...start, holdSeconds, hasShellPath }, call);
      const byShell = (error: unknown): Promise<CommandStatus | null> =>
        orByShell(() => shell.start(request, released, holdSeconds, call))(error);
      const status = await awaiting(
        request,
        asked
          .then((reply) => statusOf(request, reply, call), hasShellPath ? byShell : undefined)
          .catch(orFormer(() => observeFormer(transport, request, holdSeconds, call))),
      );
      if (!status) throw unconfirmed("The command's record in the sandbox has been removed.");
      return status;
    },

    observe(query, holdSeconds, call): Promise<CommandStatus | null> {
      const look = { name: "jobs.look", identity: query, args: lookArgs(query), holdSeconds };
      return awaiting(
        query,
        link
          .ask({ ...look, hasShellPath: true, explain: explainJob() }, call)
          .then(
            (reply) => statusOf(query, reply, call),
            orByShell(() => shell.observe(query, holdSeconds, call)),
          )
          .catch(orFormer(() => observeFormer(transport, query, holdSeconds, call)))
          .catch((error: unknown) =>
            hasReason(error, ...REFUSALS)
              ? ({ state: "refused", error } as const)
              : Promise.reject(error),
          ),
      );
    },

    cancel: (id, call) => stop("jobs.stop", id, call),
    endAll: (call) => stop("jobs.stopAll", undefined, call),
    release: (id) => void delivered.push(id),

    async flush(call): Promise<void> {
      const spared = [...awaited].map(({ id }) => id);
      await link
        .ask({ name: "jobs.purge", args: { spared }, hasShellPath: true }, call)
        .catch(orByShell(() => shell.purge(spared, call)));
    },
  };
}
