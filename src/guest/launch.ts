// Writes the script that starts one command, uploading the input that cannot travel in it.
import type { Call } from "../contract/call.js";
import type { CommandRequest } from "../contract/guest.js";
import type { Command } from "../contract/values.js";
import { embedded } from "./embedded.generated.js";
import { compact, invoke, literal, printBytes } from "./quote.js";
import { uploadScratch } from "./script.js";
import type { GuestTransport } from "./transport.js";

/** With the wrapper, and as base64, this fits the least `scriptBytes`. */
const MOST_INLINE_BYTES = 80 * 1024;
/** Linux takes no longer argument. */
const LONGEST_ARGUMENT = 128 * 1024 - 1;

/** How long a command's pipes get to close before background children are suspected. */
const QUICK_MS = 50;

const START = compact(embedded["start.sh"]);
const SUPERVISE = compact(embedded["create.sh"] + embedded["stop.sh"] + embedded["supervise.sh"]);
/** What bs_detach exported, which the command must not inherit. */
const UNEXPORT = `set -- "$bs_id" "$bs_dir" "$bs_cwd" "$bs_env_file" "$bs_user_path"
unset bs_program bs_id bs_dir bs_cwd bs_env_file bs_user_path
bs_id=$1 bs_dir=$2 bs_cwd=$3 bs_env_file=$4 bs_user_path=$5`;

function commandLine(command: Command): { setup: string; words: string } {
  if (command.kind === "argv") return { setup: "", words: command.argv.map(literal).join(" ") };
  const script = literal(command.script);
  return Buffer.byteLength(command.script) <= LONGEST_ARGUMENT
    ? { setup: "", words: `/bin/sh -c -- ${script}` }
    : { setup: `printf %s ${script} >script || exit 126\n`, words: `/bin/sh "$bs_dir/script"` };
}

/** Defines bs_command. Variables go through `env`, since a shell gives some names a meaning of its own. */
function commandSource({ command, env }: CommandRequest): Buffer {
  const variables = Object.entries(env).map((pair) => literal(pair.join("=")));
  const prefix = variables.length > 0 ? `"$bs_found" ${variables.join(" ")} ` : "";
  const { setup, words } = commandLine(command);
  return Buffer.from(`${setup}bs_command() { exec ${prefix}"$bs_setsid" -- ${words}; }`);
}

/** One timer serves everything the supervisor waits for, since each costs a process. */
function timeline(holdSeconds: number, deadlineSeconds: number): string {
  const events = [
    { action: "bs_mark_slow", ms: QUICK_MS },
    { action: "bs_tell", ms: holdSeconds * 1000 },
    { action: "bs_expire", ms: Math.ceil(deadlineSeconds * 1000) },
  ].sort((a, b) => a.ms - b.ms);
  return events
    .map(
      ({ action, ms }, index) => `bs_after ${(ms - (events[index - 1]?.ms ?? 0)) / 1000} ${action}`,
    )
    .join("; ");
}

export async function launchScript(
  transport: GuestTransport,
  request: CommandRequest,
  holdSeconds: number,
  call: Call,
): Promise<string> {
  const { id, fingerprint = "-", cwd = "", stdin = new Uint8Array(), env } = request;
  const uploads: string[] = [];
  let room = MOST_INLINE_BYTES;
  const print = async (bytes: Uint8Array, isPrivate: boolean): Promise<string> => {
    if (bytes.length <= room && !(isPrivate && transport.recordsScripts)) {
      room -= bytes.length;
      return printBytes(bytes);
    }
    const paths = await uploadScratch(transport, bytes, call);
    uploads.push(...paths);
    return invoke("cat", ...paths);
  };
  const source = await print(commandSource(request), Object.keys(env).length > 0);
  const feed =
    stdin.length > 0 ? `${await print(stdin, true)} >stdin && exec <stdin && rm stdin` : ":";
  const discard = `bs_discard() { ${uploads.length > 0 ? invoke("rm", "-f", ...uploads) : ":"}; }`;
  const program = [
    UNEXPORT,
    SUPERVISE + discard,
    `bs_launch() { bs_source=$(${source}) && eval "$bs_source"; }`,
    `bs_feed() { ${feed}; }`,
    `bs_timeline() { ${timeline(holdSeconds, request.deadlineSeconds)}; }`,
    invoke("bs_supervise", fingerprint, request.keep, request.maxOutputBytes, uploads[0] ?? "-"),
  ].join("\n");
  const start = invoke(
    "bs_start",
    id,
    fingerprint,
    holdSeconds,
    cwd,
    transport.envFile ?? "",
    program,
  );
  return `${START}${discard}\n${start}`;
}
