import type { McpServer } from "@modelcontextprotocol/server";
import * as z from "zod";
import { deadlineSeconds, shellCommand } from "../shell.js";
import type { OwnSandboxes } from "./own-sandboxes.js";
import { REPLY_BYTES, say, streamsOf } from "./replies.js";
import { command, handler, place, sandbox } from "./tool.js";

const TAIL = { maxOutputBytes: REPLY_BYTES, keep: "end" } as const;
const RUN = { check: false, onAbort: "terminate" } as const;

export function registerCommandTools(server: McpServer, sandboxes: OwnSandboxes): void {
  /**
   * The id of each sandbox's shell, so that the model can be told when a new one has replaced it.
   */
  const shellIds = new Map<string, string>();

  server.registerTool(
    "run_command",
    {
      description:
        "Runs a shell command in a sandbox and returns its exit code and the last 32 KiB of its output. " +
        "Each call starts a new shell (bash, or sh if there is none) without a terminal, so cd and " +
        "export do not carry over. Use run_in_shell for that, and start_process for a server.",
      inputSchema: z.strictObject({
        sandbox,
        command,
        ...place,
        stdin: z.string().optional().describe("Text for its standard input. Default: none."),
        deadlineSeconds: deadlineSeconds.describe("It is killed after this long."),
      }),
    },
    handler(async ({ sandbox, command, ...input }, signal) => {
      const output = await (
        await sandboxes.get(sandbox)
      ).exec({ ...input, command: shellCommand(command), ...TAIL }, { ...RUN, signal });
      return say(`Exit code ${output.exitCode}`, ...streamsOf(output));
    }),
  );

  server.registerTool(
    "run_in_shell",
    {
      description:
        "Runs a command in the sandbox's one lasting bash, which keeps its directory, variables and " +
        "functions from call to call. Returns the exit code and the last 32 KiB of output.",
      inputSchema: z.strictObject({
        sandbox,
        command,
        deadlineSeconds: deadlineSeconds.describe(
          "It is ended after this long, and the shell stays.",
        ),
      }),
    },
    handler(async ({ sandbox, command, deadlineSeconds }, signal) => {
      const box = await sandboxes.get(sandbox);
      const shell = await box.shells.open({ name: "mcp" }, { signal });
      const isNew = (shellIds.get(box.id) ?? shell.id) !== shell.id;
      shellIds.set(box.id, shell.id);
      const output = await shell.run(command, { ...RUN, ...TAIL, deadlineSeconds, signal });
      const note = isNew
        ? ["[The earlier shell had ended. This ran in a new one, in the home.]"]
        : [];
      return say(`Exit code ${output.exitCode}`, ...streamsOf(output), ...note);
    }),
  );
}
