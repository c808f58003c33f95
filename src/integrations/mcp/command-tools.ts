import type { McpServer } from "@modelcontextprotocol/server";
import * as z from "zod";
import { deadlineSeconds, shellCommand } from "../shell.js";
import type { OwnSandboxes } from "./own-sandboxes.js";
import { REPLY_BYTES, say, streamsOf } from "./replies.js";
import { handler, sandbox } from "./tool.js";

export function registerCommandTools(server: McpServer, sandboxes: OwnSandboxes): void {
  server.registerTool(
    "run_command",
    {
      description:
        "Runs a shell command in a sandbox and returns its exit code and the last 32 KiB of its output. " +
        "Each call starts a new shell (bash, or sh if there is none) without a terminal, so cd and " +
        "export do not carry over. To leave a server running, end with `> log 2>&1 &`.",
      inputSchema: z.strictObject({
        sandbox,
        command: z.string().describe("One or more lines of shell."),
        cwd: z.string().optional().describe("Where to run it. Default: the home directory."),
        env: z.record(z.string(), z.string()).optional().describe("Variables for this command."),
        stdin: z.string().optional().describe("Text for its standard input. Default: none."),
        deadlineSeconds: deadlineSeconds.describe("It is killed after this long."),
      }),
    },
    handler(async ({ sandbox, command, ...input }, signal) => {
      const output = await (
        await sandboxes.get(sandbox)
      ).exec(
        { ...input, command: shellCommand(command), maxOutputBytes: REPLY_BYTES, keep: "end" },
        { check: false, signal, onAbort: "terminate" },
      );
      return say(`Exit code ${output.exitCode}`, ...streamsOf(output));
    }),
  );
}
