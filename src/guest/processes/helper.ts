import { createHash } from "node:crypto";
import type { Call } from "../../contract/call.js";
import { AdapterError } from "../../contract/errors.js";
import { refused } from "../../contract/results.js";
import { CLAIMS } from "../claims.js";
import { homeUnwritable } from "../command-status.js";
import { compact, invoke } from "../quote.js";
import { BRIEF_SECONDS, holdWithin, runScript, uploadScratch } from "../script.js";
import type { GuestTransport } from "../transport.js";
import { embedded } from "./embedded.generated.js";
import { readReply, type Reply } from "./replies.js";

/** As base64, and with the helper's source beside it, it fits the shortest script limit. */
const INLINE_BYTES = 48 * 1024;

const { "run.sh": launcher, ...sources } = embedded;
const LAUNCHER = compact(launcher);
const INSTALL = invoke("bs_install", ...Object.entries(sources).flat());
const VERSION = createHash("sha256").update(INSTALL).digest("hex").slice(0, 12);
const OR_FAIL = `|| bs_answer '{"answer":"unwritable"}'`;

export interface Request {
  readonly id: string;
  readonly verb: "start" | "status" | "read" | "attach" | "write" | "close" | "signal" | "resize";
  readonly holdSeconds?: number;
  /** The verb's arguments in `embedded/calls.py`. */
  readonly words: readonly (string | number)[];
  readonly inline?: Uint8Array | undefined;
}

/** Calls the Python helper in one sandbox, and installs it there when it is missing. */
export class Helper {
  readonly #transport: GuestTransport;
  #isInstalled = false;

  constructor(transport: GuestTransport) {
    this.#transport = transport;
  }

  /** Decides how bytes travel: `inline` in the script, or ahead of it in the files `uploads` lists. */
  async stage(
    bytes: Uint8Array,
    isPrivate: boolean,
    call: Call,
  ): Promise<{ uploads: string; inline?: Uint8Array }> {
    const mustHide = isPrivate && this.#transport.recordsScripts && bytes.length > 0;
    if (bytes.length <= INLINE_BYTES && !mustHide) return { uploads: "-", inline: bytes };
    return { uploads: (await uploadScratch(this.#transport, bytes, call)).join(",") };
  }

  async ask(request: Request, call: Call): Promise<Reply> {
    // Whoever asks about a process usually comes after the start that brought the helper.
    let reply = await this.#run(request, request.verb === "start" && !this.#isInstalled, call);
    if (reply.answer === "no-helper") reply = await this.#run(request, true, call);
    if (reply.answer === "no-python") {
      throw refused(
        "UNSUPPORTED",
        "Processes, terminals and onOutput need python3 (3.8 or later) in the sandbox. Install it or use an image that has it; plain exec works without.",
      );
    }
    if (reply.answer === "unwritable") throw homeUnwritable();
    if (reply.answer === "failed") {
      const message = `The process helper failed in the sandbox with ${reply.errno}.`;
      throw new AdapterError("INTERNAL", message, { effect: "unknown", reason: reply.errno });
    }
    this.#isInstalled = true;
    return reply;
  }

  async #run(request: Request, installs: boolean, call: Call): Promise<Reply> {
    const { id, verb, words, inline, holdSeconds = 0 } = request;
    const hold = holdWithin(this.#transport, holdSeconds);
    const input = inline ? `printf %s '${Buffer.from(inline).toString("base64")}' | ` : "";
    const lines = [
      LAUNCHER,
      invoke("bs_locate", `processes.${VERSION}`),
      installs && `${INSTALL} ${OR_FAIL}`,
      `[ -e "$bs_helper/ready" ] || bs_answer '{"answer":"no-helper"}'`,
      (verb === "start" || verb === "signal") && `${CLAIMS}${invoke("bs_prepare", id)} ${OR_FAIL}`,
      verb === "start" && invoke("bs_inherit", this.#transport.envFile ?? ""),
      input + invoke("bs_call", id, verb, hold, ...words),
    ];
    const body = lines.filter(Boolean).join("\n");
    return readReply(await runScript(this.#transport, body, hold + BRIEF_SECONDS, call));
  }
}
