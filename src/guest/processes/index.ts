// Processes and terminals for any sandbox with Python 3.8. Each has a supervisor in the sandbox that
// outlives the client and keeps its output and exit code on disk; `embedded/` is that side.
import type { Call } from "../../contract/call.js";
import type { ProcessPort, ProcessRequest, ProcessStatus } from "../../contract/guest.js";
import { refused, unconfirmed } from "../../contract/results.js";
import { isRefusal } from "../retry.js";
import type { GuestTransport } from "../transport.js";
import { control, write } from "./controls.js";
import { Helper } from "./helper.js";
import { encodeLaunch } from "./launch.js";
import { pageOf, statusOf } from "./replies.js";

/** As base64, it fits the 2 MiB that every transport returns whole. */
const INLINE_PAGE_BYTES = 1024 * 1024;

const BAD_DIRECTORY = {
  ENOENT: ["NOT_FOUND", "does not exist"],
  ENOTDIR: ["INVALID_ARGUMENT", "is not a directory"],
  EACCES: ["FORBIDDEN", "may not be entered"],
} as const;

export function createProcessPort(transport: GuestTransport): ProcessPort {
  const helper = new Helper(transport);
  return {
    start: (request, call) => start(helper, request, call),

    async status(id, holdSeconds, call) {
      const reply = await helper.ask({ id, verb: "status", holdSeconds, words: [] }, call);
      return reply.answer === "absent" ? null : statusOf(reply);
    },

    async read(id, { reader, cursor }, holdSeconds, call) {
      const words = [reader, cursor, INLINE_PAGE_BYTES, transport.limits.transferBytes];
      const reply = await helper.ask({ id, verb: "read", holdSeconds, words }, call);
      if (reply.answer === "absent") {
        throw refused(
          "NOT_FOUND",
          `The sandbox has no process ${id}. Its record may have expired.`,
        );
      }
      if (!reply.path) return pageOf(reply, reply.data, cursor);
      const file = await transport.download(reply.path, call).catch((error: unknown) => {
        // The segment may have been dropped since, which asking again will show.
        throw isRefusal(error) && error.code === "NOT_FOUND" ? unconfirmed(error.message) : error;
      });
      return pageOf(reply, file, cursor);
    },

    async attach(id, { reader, cursor }, call) {
      await helper.ask({ id, verb: "attach", words: [reader, cursor] }, call);
    },

    async release(id, reader, call) {
      await helper.ask({ id, verb: "attach", words: [reader] }, call);
    },

    write: (id, bytes, call) => write(helper, id, bytes, call),
    closeStdin: (id, call) => control(helper, { id, verb: "close", words: [] }, call),
    signal: (id, name, call) => control(helper, { id, verb: "signal", words: [name] }, call),
    resize: (id, { columns, rows }, call) =>
      control(helper, { id, verb: "resize", words: [columns, rows] }, call),
  };
}

async function start(helper: Helper, request: ProcessRequest, call: Call): Promise<ProcessStatus> {
  const { id, fingerprint = "-", cwd = ".", env, stdin, discardOutput } = request;
  const launch = encodeLaunch(request);
  const isPrivate = Object.keys(env).length > 0 || typeof stdin !== "string";
  const { uploads, inline } = await helper.stage(launch, isPrivate, call);
  const directory = Buffer.from(cwd).toString("base64");
  const words = [
    uploads,
    launch.length,
    directory,
    fingerprint,
    discardOutput ? "discard" : "keep",
  ];
  const reply = await helper.ask({ id, verb: "start", words, inline }, call);

  const { answer } = reply;
  if (answer === "conflict") {
    throw refused("CONFLICT", "This idempotencyKey was already used with other input.");
  }
  if (answer === "incomplete") {
    throw refused("UNAVAILABLE", "The command did not reach the sandbox whole. Try again.");
  }
  if (answer === "ENOENT" || answer === "ENOTDIR" || answer === "EACCES") {
    const [code, problem] = BAD_DIRECTORY[answer];
    const message = `The working directory ${JSON.stringify(cwd)} ${problem}. Nothing was started.`;
    throw refused(code, message, { reason: answer });
  }
  return statusOf(reply);
}
