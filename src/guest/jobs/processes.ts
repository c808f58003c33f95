// Processes and terminals. Each has a keeper in the sandbox that outlives the client.
import type { Call } from "../../contract/call.js";
import { BeachsideError } from "../../contract/errors.js";
import type { ProcessPort, ProcessStatus } from "../../contract/guest.js";
import { refused } from "../../contract/results.js";
import { errorFor, type Explain } from "../failures.js";
import { damaged } from "../frames.js";
import type { Link, Reply, Request } from "../link.js";
import { startRequest, type WithEnv } from "./launch.js";
import { explainJob, pageOf, type Report, reportOf } from "./replies.js";

/** How long `terminate` lets a process handle SIGTERM. */
const GRACE_SECONDS = 5;
/** How long one write waits in the guest for room in the queue. */
const WRITE_HOLD_SECONDS = 10;
/** Past this a page, or a write, would hold up small calls, and so goes as bulk. */
const SMALL_BYTES = 256 * 1024;
const PAGE_BYTES = 4 * 1024 * 1024;
/** A start that was barred looks as if it had been terminated. */
const BARRED = { cause: "cancel", code: 143, signal: "SIGTERM" } as const;

function statusOf({ state, start, end, ending: given }: Report): ProcessStatus {
  if (state === "absent") throw damaged();
  const ending = state === "barred" ? BARRED : given;
  const exit = ending?.cause === "lost" ? undefined : ending;
  return {
    state: exit ? "exited" : ending ? "lost" : "running",
    exitCode: exit?.code ?? null,
    signal: exit?.signal ?? null,
    timedOut: exit?.cause === "timeout",
    start,
    end,
  };
}

export const explainControl: Explain = ({ reason }) => {
  const cannot = (code: "CONFLICT" | "NOT_FOUND", why: string): ReturnType<Explain> =>
    refused(code, `Nothing was sent to the process: ${why}.`, { reason });
  if (reason === "closed")
    return cannot(
      "CONFLICT",
      'its stdin is closed. Start it with stdin: "pipe", and close that last',
    );
  if (reason === "ended") return cannot("CONFLICT", "it has exited");
  if (reason === "full") return cannot("CONFLICT", "it is not reading its input");
  return reason === "absent" ? cannot("NOT_FOUND", "the sandbox has no record of it") : undefined;
};

export function createProcessPort(link: Link, withEnv: WithEnv): ProcessPort {
  /** The processes whose last page did not reach the end of their log. */
  const behind = new Set<string>();

  const look = (id: string, more: Partial<Request>, call: Call): Promise<Reply> =>
    link.ask({ name: "jobs.look", identity: { id }, explain: explainJob(), ...more }, call);

  return {
    async start(given, call) {
      const request = await withEnv(given, call);
      const { stdin, terminal, deadlineSeconds } = request;
      const input = typeof stdin === "string" ? undefined : stdin;
      const more = { stdin: input ? "closed" : stdin, terminal, deadlineSeconds };
      const report = reportOf((await link.ask(startRequest(request, input, more), call)).value);
      if (report.state === "barred") throw errorFor({ reason: "barred" });
      return statusOf(report);
    },

    async status(identity, holdSeconds, call) {
      const args = { formerFingerprints: identity.formerFingerprints };
      const report = reportOf(
        (await look(identity.id, { identity, args, holdSeconds }, call)).value,
      );
      if (report.state === "barred" && identity.fingerprint) throw errorFor({ reason: "barred" });
      return report.state === "absent" ? null : statusOf(report);
    },

    async read(id, from, holdSeconds, call) {
      const bulk = behind.delete(id);
      const room = bulk || !link.hasChannel ? Math.min(PAGE_BYTES, link.replyBytes) : SMALL_BYTES;
      const reply = await look(id, { args: { ...from, room }, holdSeconds, bulk }, call);
      const report = reportOf(reply.value);
      if (report.state === "absent")
        throw refused(
          "NOT_FOUND",
          `The sandbox has no process ${id}. Its record may have expired.`,
        );
      const { chunks, gap } = pageOf(report, reply.pieces, from.cursor);
      if (report.end - (chunks.at(-1)?.cursor ?? report.end) > SMALL_BYTES) behind.add(id);
      return { chunks, gap, status: statusOf(report) };
    },

    async attach(id, at, call) {
      await look(id, { args: { ...at, room: 0 } }, call);
    },

    async release(id, reader, call) {
      behind.delete(id);
      await look(id, { args: { reader, room: 0 } }, call);
    },

    async control(id, identity, control, call) {
      const { bytes: body, ...args } = { bytes: undefined, ...control, process: id };
      const delivery = { isPrivate: body !== undefined, bulk: (body?.length ?? 0) > SMALL_BYTES };
      const request = { name: "jobs.control", identity, args, body, explain: explainControl };
      try {
        await link.ask({ ...request, ...delivery, holdSeconds: WRITE_HOLD_SECONDS }, call);
        return true;
      } catch (error) {
        if (error instanceof BeachsideError && error.reason === "full") return false;
        throw error;
      }
    },

    async terminate(id, call) {
      const stop = { name: "jobs.stop", args: { graceSeconds: GRACE_SECONDS }, seconds: 45 };
      return statusOf(reportOf((await look(id, stop, call)).value));
    },
  };
}
