import type { ProcessRequest } from "../../contract/guest.js";

/** What `embedded/launch.py` decodes: a count, that many fields, and the input. Each field ends in NUL. */
export function encodeLaunch(request: ProcessRequest): Uint8Array {
  const { command, env, stdin, terminal, deadlineSeconds } = request;
  const variables = Object.entries(env).map(([name, value]) => `${name}=${value}`);
  const fields = [
    terminal ? `${terminal.columns} ${terminal.rows}` : "",
    deadlineSeconds ?? "",
    stdin === "pipe" ? "pipe" : "closed",
    command.kind,
    variables.length,
    ...variables,
    ...(command.kind === "argv" ? command.argv : [command.script]),
  ];
  const text = Buffer.from(`${[fields.length, ...fields].join("\0")}\0`);
  return typeof stdin === "string" ? text : Buffer.concat([text, stdin]);
}
