import type { CallToolResult, McpServer, ServerContext } from "@modelcontextprotocol/server";
import * as z from "zod";
import { parse } from "../../contract/parse.js";
import { REPLACE } from "../files.js";
import { deadlineSeconds, shellCommand } from "../shell.js";
import { MOST_SANDBOXES, type OwnSandboxes } from "./own-sandboxes.js";
import { failure, filePage, listing, REPLY_BYTES, say, streamsOf } from "./replies.js";

export const INSTRUCTIONS =
  "Runs commands and keeps files in sandboxes. Call create_sandbox once and pass its id to the other " +
  "tools. Every sandbox is destroyed when this server stops, so read out what you need to keep.";

const sandbox = z.string().describe("The id that create_sandbox gave.");
const path = z.string().describe("Absolute, or relative to the home directory. ~ is not expanded.");
const encoding = z
  .enum(["utf8", "base64"])
  .default("utf8")
  .describe("Use base64 for a file that is not UTF-8 text.");
const base64 = z
  .string()
  .transform((text) => text.replaceAll(/\s/g, ""))
  .pipe(z.base64());

const READS = { readOnlyHint: true, openWorldHint: false };
const DESTROYS = { destructiveHint: true, idempotentHint: true, openWorldHint: false };

/** A failure becomes a result, which the model can read and act on. */
function handler<Input>(
  work: (input: Input, signal: AbortSignal) => Promise<CallToolResult>,
): (input: Input, context: ServerContext) => Promise<CallToolResult> {
  return (input, { mcpReq }) => work(input, mcpReq.signal).catch(failure);
}

export function registerTools(server: McpServer, sandboxes: OwnSandboxes): void {
  server.registerTool(
    "create_sandbox",
    {
      description: `Creates a sandbox and returns its id. Its files and processes last until it is destroyed, so reuse one for related work. At most ${MOST_SANDBOXES} can exist at once.`,
      inputSchema: z.strictObject({}),
      annotations: { destructiveHint: false, openWorldHint: false },
    },
    handler(async () => say((await sandboxes.create()).id)),
  );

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
      const output = await sandboxes
        .get(sandbox)
        .exec(
          { ...input, command: shellCommand(command), maxOutputBytes: REPLY_BYTES, keep: "end" },
          { check: false, signal, onAbort: "terminate" },
        );
      return say(`Exit code ${output.exitCode}`, ...streamsOf(output));
    }),
  );

  server.registerTool(
    "read_file",
    {
      description:
        "Reads up to 32 KiB of a file in a sandbox. If there is more, a note gives the next offset. " +
        "To search a large file or see its end, use run_command with grep or tail.",
      inputSchema: z.strictObject({
        sandbox,
        path,
        offset: z.int().min(0).default(0).describe("How many bytes to skip."),
        encoding,
      }),
      annotations: READS,
    },
    handler(async ({ sandbox, ...page }, signal) => filePage(sandboxes.get(sandbox), page, signal)),
  );

  server.registerTool(
    "write_file",
    {
      description:
        "Writes a whole file in a sandbox. It replaces an existing file and makes missing directories.",
      inputSchema: z.strictObject({
        sandbox,
        path,
        content: z.string().describe("All that the file will hold."),
        encoding,
      }),
      annotations: DESTROYS,
    },
    handler(async ({ sandbox, path, content, encoding }, signal) => {
      const text = encoding === "base64" ? parse(base64, content, "content") : content;
      const bytes = Buffer.from(text, encoding);
      await sandboxes.get(sandbox).writeFile(path, bytes, { ...REPLACE, signal });
      return say(`Wrote ${bytes.length} bytes to ${path}`);
    }),
  );

  server.registerTool(
    "list_files",
    {
      description:
        "Lists one directory in a sandbox, a name a line. Directories end in / and symbolic links in @.",
      inputSchema: z.strictObject({ sandbox, path: path.default(".") }),
      annotations: READS,
    },
    handler(async ({ sandbox, path }, signal) =>
      listing((await sandboxes.get(sandbox).readDirectory(path, { signal })).entries),
    ),
  );

  server.registerTool(
    "list_sandboxes",
    {
      description: "Lists the sandboxes that this server created, each with its last known state.",
      inputSchema: z.strictObject({}),
      annotations: READS,
    },
    () => {
      const lines = sandboxes.list().map(({ id, state }) => `${id} ${state}`);
      return say(lines.join("\n") || "[There are none. Call create_sandbox.]");
    },
  );

  server.registerTool(
    "destroy_sandbox",
    {
      description: "Destroys a sandbox with all its files and processes. This cannot be undone.",
      inputSchema: z.strictObject({ sandbox }),
      annotations: DESTROYS,
    },
    handler(async ({ sandbox }) => {
      await sandboxes.destroy(sandbox);
      return say(`Destroyed ${sandbox}`);
    }),
  );
}
