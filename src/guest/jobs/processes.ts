// Processes and terminals. Each has a keeper in the sandbox that outlives the client.
import { createHash } from "node:crypto";
import * as z from "zod";
import type { Call } from "../../contract/call.js";
import { BeachsideError } from "../../contract/errors.js";
import type { ProcessPort, ProcessRequest, ProcessStatus } from "../../contract/guest.js";
import { parseReply, refused } from "../../contract/results.js";
import { errorFor, type Explain } from "../failures.js";
import { damaged, jsonOf } from "../frames.js";
import type { Link, Reply, Request } from "../link.js";
import { literal } from "../quote.js";
import { startRequest, type WithEnv } from "./launch.js";
import { explainJob, pageOf, type Report, reportOf } from "./replies.js";

/** How long `terminate` lets a process handle SIGTERM. */
const GRACE_SECONDS = 5;
/** How long one write waits in the guest for room in the queue. */
const WRITE_HOLD_SECONDS = 10;
/** Past this a page, or a write, would hold up small calls, and so goes as bulk. */
const SMALL_BYTES = 256 * 1024;
const PAGE_BYTES = 4 * 1024 * 1024;
const LONGEST_COMMAND = 1000;
/** A start that was barred looks as if it had been terminated. */
const BARRED = { cause: "cancel", code: 143, signal: "SIGTERM" } as const;

function statusOf({ id, state, start, end, ending: given }: Report): ProcessStatus {
  if (state === "absent") throw damaged();
  const ending = state === "barred" ? BARRED : given;
  const exit = ending?.cause === "lost" ? undefined : ending;
  return {
    ...(id && { id }),
    state: exit ? "exited" : ending ? "lost" : "running",
    exitCode: exit?.code ?? null,
    signal: exit?.signal ?? null,
    timedOut: exit?.cause === "timeout",
    start,
    end,
  };
}

const listed = z.array(
  z.object({
    id: z.string(),
    name: z.string().optional(),
    command: z.string(),
    report: z.unknown(),
  }),
);

const hashOf = (value: unknown): string =>
  createHash("sha256").update(JSON.stringify(value)).digest("hex").slice(0, 24);

/**
 * The fields by which runtime/named.py lists a process, and compares it with another of the same
 * name.
 */
function describe({ name, session, command, cwd, env, user, terminal }: ProcessRequest): object {
  const plain = (word: string): string => (/^[\w@%+=:,./-]+$/.test(word) ? word : literal(word));
  const line = command.kind === "argv" ? command.argv.map(plain).join(" ") : command.script;
  const kind = terminal ? "terminal" : "process";
  const about = {
    kind,
    session,
    name,
    key: hashOf([session, name]),
    command: line.slice(0, LONGEST_COMMAND),
  };
  const variables = Object.entries(env).sort(([a], [b]) => (a < b ? -1 : 1));
  return { about, spec: session ? undefined : hashOf([command, cwd, variables, user]) };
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
      const more = {
        stdin: input ? "closed" : stdin,
        terminal,
        deadlineSeconds,
        ...describe(given),
      };
      const start = { ...startRequest(request, input, more), name: "named.start" };
      const report = reportOf((await link.ask(start, call)).value);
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

    async list(call) {
      const { body } = await link.ask(
        { name: "named.list", args: { room: link.replyBytes } },
        call,
      );
      return parseReply(listed, jsonOf(body.toString()), "a list of processes").map(
        ({ report, ...entry }) => ({ ...entry, status: statusOf(reportOf(report)) }),
      );
    },

    async read(id, from, holdSeconds, call) {
      const bulk = behind.delete(id);
      const room =
        bulk || !link.hasChannel || !from.reader
          ? Math.min(PAGE_BYTES, link.replyBytes)
          : SMALL_BYTES;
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

    async terminate(id, identity, call) {
      const stop = {
        name: "jobs.stop",
        args: { graceSeconds: GRACE_SECONDS, claim: identity.id },
        holdSeconds: GRACE_SECONDS,
      };
      return statusOf(reportOf((await look(id, stop, call)).value));
    },
  };
}
