import type { McpServer } from "@modelcontextprotocol/server";
import * as z from "zod";
import { registerCommandTools } from "./command-tools.js";
import { registerFileTools } from "./file-tools.js";
import { MOST_SANDBOXES, type OwnSandboxes } from "./own-sandboxes.js";
import { registerPortTools } from "./port-tools.js";
import { registerProcessTools } from "./process-tools.js";
import { say } from "./replies.js";
import { DESTROYS, handler, READS, sandbox } from "./tool.js";

export function instructionsFor({ isKept }: OwnSandboxes): string {
  const fate = isKept
    ? "There is one sandbox, and it keeps its files from one conversation to the next."
    : "Every sandbox is destroyed when this server stops, so read out what you need to keep.";
  return `Runs commands and keeps files in sandboxes. Call create_sandbox once and pass its id to the other tools. ${fate}`;
}

export function registerTools(server: McpServer, sandboxes: OwnSandboxes): void {
  server.registerTool(
    "create_sandbox",
    {
      description: sandboxes.isKept
        ? "Returns the id of the one sandbox, with the files that it had. It is made if there is none."
        : `Creates a sandbox and returns its id. Its files and processes last until it is destroyed, so reuse one for related work. At most ${MOST_SANDBOXES} can exist at once.`,
      inputSchema: z.strictObject({}),
      annotations: { destructiveHint: false, openWorldHint: false },
    },
    handler(async () => say((await sandboxes.create()).id)),
  );

  registerCommandTools(server, sandboxes);
  registerProcessTools(server, sandboxes);
  registerFileTools(server, sandboxes);
  registerPortTools(server, sandboxes);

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
