import * as z from "zod";
import type { SandboxActor } from "../../actors/sandbox.js";
import { outputText, plainBytes } from "../../contract/decode.js";
import { BeachsideError } from "../../contract/errors.js";
import { parse } from "../../contract/parse.js";
import { parseReply } from "../../contract/results.js";
import type { SignalOptions } from "../options.js";
import * as schema from "../schemas.js";
import type { View } from "../stateful.js";
import {
  openSession,
  type RunOptions,
  Session,
  type SessionInput,
  sessionInput,
} from "./session.js";

/** The input of `box.interpreters.open()`. */
export interface InterpreterInput extends SessionInput {
  /** The Python to run, such as `.venv/bin/python`: on the PATH, or relative to the home. */
  python?: string | undefined;
}

/** A figure or a rich value. PNG, JPEG and PDF come as bytes, and the rest as text. */
export interface Display {
  readonly mimeType: string;
  readonly data: string | Uint8Array;
}

/** The result of a cell. An exception in the cell is reported in `error`, and does not reject. */
export interface CellResult {
  readonly stdout: string;
  readonly stderr: string;
  /** The `repr` of its last expression, unless that is `None`. */
  readonly value?: string | undefined;
  readonly error?:
    | { readonly name: string; readonly message: string; readonly traceback: string }
    | undefined;
  readonly displays: readonly Display[];
  /** True when it wrote more than `maxOutputBytes`. */
  readonly truncated: boolean;
}

const interpreterInput = sessionInput.extend({ python: schema.path.default("python3") });
const display = z
  .object({ mimeType: z.string(), data: z.string(), isBinary: z.boolean() })
  .transform(({ mimeType, data, isBinary }) => ({
    mimeType,
    data: isBinary ? plainBytes(Buffer.from(data, "base64")) : data,
  }));
const reportSchema = z.object({
  value: z.string().optional(),
  error: z.object({ name: z.string(), message: z.string(), traceback: z.string() }).optional(),
  displays: z.array(display),
});

export class Interpreter extends Session {
  /** Runs a cell, once. Its deadline interrupts it, keeps the variables and rejects with `TIMEOUT`. */
  async run(code: string, options?: Omit<RunOptions, "check">): Promise<CellResult> {
    // Python accepts a BOM and CRLF, but the checks that it shares with shell scripts do not.
    const source = parse(z.string(), code, "code")
      .replace(/^\uFEFF/, "")
      .replaceAll("\r\n", "\n");
    let report = "";
    const output = await this.submit(
      source,
      { ...options, check: false },
      (bytes) => (report = outputText(bytes)),
    );
    if (output.exitCode !== 0 || report === "") {
      const message = `The interpreter ended with code ${output.exitCode} during the cell, and its variables are gone. Open another.`;
      throw new BeachsideError("NONZERO_EXIT", message, { effect: "partial", output });
    }
    const { truncated } = output;
    const outcome = parseReply(reportSchema, JSON.parse(report), "a cell");
    return { stdout: output.stdoutText(), stderr: output.stderrText(), ...outcome, truncated };
  }
}

/** A Python that keeps its variables from one `run` to the next. */
export interface InterpreterHandle extends View<Interpreter> {}

/** `box.interpreters`. */
export interface InterpreterManager {
  /** Opens an interpreter, or the one that has this name. Needs Python 3 in the sandbox. */
  open(input?: InterpreterInput, options?: SignalOptions): Promise<InterpreterHandle>;
}

export function interpreterManager(sandbox: SandboxActor): InterpreterManager {
  return {
    async open(input, options) {
      const { python, ...given } = parse(interpreterInput, input ?? {}, "interpreter input");
      const actor = await openSession(
        sandbox,
        "interpreter",
        { ...given, program: python },
        options,
      );
      return new Interpreter(actor, "interpreter", given.name);
    },
  };
}
