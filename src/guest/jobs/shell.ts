// Commands in an image without Python: embedded/ does what runtime/jobs.py does, on the same claims.
import type { Call } from "../../contract/call.js";
import type { CommandQuery, CommandRequest, CommandStatus } from "../../contract/guest.js";
import { parseReply, refused } from "../../contract/results.js";
import { errorFor, failureSchema } from "../failures.js";
import { damaged, jsonOf } from "../frames.js";
import { barName, CLAIMS, shellFingerprint, sweep } from "../once.js";
import { compact, invoke, literal, printBytes } from "../quote.js";
import {
  type Answer,
  BRIEF_SECONDS,
  holdFor,
  runScript,
  uploadScratch,
  runHeld,
} from "../script.js";
import type { GuestTransport } from "../transport.js";
import { embedded } from "./embedded.generated.js";
import { endedWith, endingSchema, explainJob } from "./replies.js";

/** With the wrapper, and as base64, this fits the least `scriptBytes`. */
const MOST_INLINE_BYTES = 64 * 1024;
/** Linux refuses a single variable of 128 KiB. */
const LONGEST_INLINE_SCRIPT = 100_000;

const SHARED = CLAIMS + compact(embedded["stop.sh"]);
const START = SHARED + compact(embedded["start.sh"]);
/** The functions alone: the supervisor is handed the directories. */
const SUPERVISE =
  SHARED.slice(SHARED.indexOf("bs_make_root()")) + compact(embedded["supervise.sh"]);

/** Defines bs_command. Variables go through `env`, since a shell gives some names a meaning of its own. */
function commandSource({ command, env }: CommandRequest): Buffer {
  const variables = Object.entries(env).map((pair) => literal(pair.join("=")));
  let setup = "";
  let words: string;
  const shell = command.kind === "shell" && command.shell ? '"$bs_bash"' : "/bin/sh";
  if (command.kind === "argv") words = command.argv.map(literal).join(" ");
  else if (Buffer.byteLength(command.script) <= LONGEST_INLINE_SCRIPT) {
    // The script is not an argument, or `pkill -f` in it would match its own shell.
    variables.push(literal(`bs_c=unset bs_c;${command.script}`));
    words = `${shell} -c 'eval "$bs_c"'`;
  } else {
    setup = `printf %s ${literal(command.script)} >script && `;
    words = `${shell} "$bs_dir/script"`;
  }
  const prefix = variables.length > 0 ? `"$bs_found" ${variables.join(" ")} ` : "";
  return Buffer.from(`${setup}bs_command() { exec ${prefix}"$bs_setsid" -- ${words}; }`);
}

function statusOf({ words, attachments }: Answer, cwd?: string): CommandStatus | null {
  const [state = "", ...rest] = words;
  if (state === "absent") return null;
  if (state === "running") return { state };
  if (state === "tool")
    throw refused("UNSUPPORTED", `Commands need \`${rest[0]}\`, which this image lacks.`);
  if (state === "ended") {
    const [cause, code, signal, , hasOutput] = rest;
    const ending = parseReply(endingSchema, { cause, code: Number(code), signal }, "a command");
    return endedWith(ending, attachments[0] ?? (hasOutput === "1" ? null : Buffer.alloc(0)));
  }
  const failure = state === "failed" ? jsonOf(rest.join(" ")) : { reason: state };
  throw errorFor(parseReply(failureSchema, failure, "a command"), explainJob(cwd));
}

export class ShellCommands {
  readonly #transport: GuestTransport;

  constructor(transport: GuestTransport) {
    this.#transport = transport;
  }

  async start(
    request: CommandRequest,
    released: readonly string[],
    holdSeconds: number,
    call: Call,
  ): Promise<CommandStatus | null> {
    const { id, cwd = "", stdin = new Uint8Array(), env, deadlineSeconds } = request;
    const uploads: string[] = [];
    let room = MOST_INLINE_BYTES;
    const print = async (bytes: Uint8Array, isPrivate: boolean): Promise<string> => {
      if (bytes.length <= room && !(isPrivate && this.#transport.recordsScripts)) {
        room -= bytes.length;
        return printBytes(bytes);
      }
      const paths = await uploadScratch(this.#transport, bytes, call);
      uploads.push(...paths);
      return invoke("cat", ...paths);
    };
    const source = await print(commandSource(request), Object.keys(env).length > 0);
    const feed =
      stdin.length > 0 ? `${await print(stdin, true)} >stdin && exec <stdin && rm stdin` : ":";
    const discard = `bs_discard() { ${uploads.length > 0 ? invoke("rm", "-f", ...uploads) : ":"}; }`;
    const names = [id, shellFingerprint(request), barName(request)];
    const output = [
      request.keep,
      request.maxOutputBytes,
      request.discardsOutput ? ".once" : ".out",
    ];
    const deadline = [(deadlineSeconds % 1).toFixed(3), Math.floor(deadlineSeconds)];
    const program = [
      SUPERVISE + discard,
      `bs_launch() { bs_source=$(${source}) && eval "$bs_source"; }`,
      `bs_feed() { ${feed}; }`,
      invoke("bs_supervise", ...names, ...output, ...deadline),
    ].join("\n");
    const lines = [
      discard,
      invoke("bs_release", ...released),
      sweep(),
      invoke("bs_start", ...names, cwd, program),
    ];
    return statusOf(await this.#report(request, lines, holdSeconds, call), request.cwd);
  }

  async observe(
    query: CommandQuery,
    holdSeconds: number,
    call: Call,
  ): Promise<CommandStatus | null> {
    return statusOf(await this.#report(query, [], holdSeconds, call));
  }

  /** Without an id, every command. */
  async stop(id: string | undefined, graceSeconds: number, call: Call): Promise<void> {
    const line = id ? invoke("bs_cancel", id, graceSeconds) : invoke("bs_end_all", graceSeconds);
    const [reason] = (await runScript(this.#transport, SHARED + line, 40, call)).words;
    if (!reason) throw damaged();
    if (reason !== "stopped") throw errorFor({ reason }, explainJob());
  }

  async purge(spared: readonly string[], call: Call): Promise<void> {
    await runScript(
      this.#transport,
      START + invoke("bs_purge", spared.join()),
      BRIEF_SECONDS,
      call,
    );
  }

  #report(query: CommandQuery, lines: string[], holdSeconds: number, call: Call): Promise<Answer> {
    const hold = holdFor(this.#transport, holdSeconds, call);
    const report = invoke("bs_report", query.id, shellFingerprint(query), barName(query), hold);
    const body = START + [...lines, report].join("\n");
    return runHeld(this.#transport, body, hold, call);
  }
}
