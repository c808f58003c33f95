import type { McpServer } from "@modelcontextprotocol/server";
import * as z from "zod";
import { findProcess } from "../processes.js";
import type { OwnSandboxes } from "./own-sandboxes.js";
import { endOf, say } from "./replies.js";
import { command, DESTROYS, handler, place, READS, sandbox } from "./tool.js";

const MOST_LISTED = 100;

const name = z.string().describe("The name that it was started under, such as web.");

export function registerProcessTools(server: McpServer, sandboxes: OwnSandboxes): void {
  server.registerTool(
    "start_process",
    {
      description:
        "Starts a server or a long job in the background, with no deadline, unless one of this " +
        "name runs already. Read its output with process_logs.",
      inputSchema: z.strictObject({ sandbox, name, command, ...place }),
    },
    handler(async ({ sandbox, ...input }, signal) => {
      const { processes } = await sandboxes.get(sandbox);
      const started = await processes.ensure({ ...input, output: { mode: "stream" } }, { signal });
      const { state } = started;
      await started.disconnect();
      return say(`${input.name} is ${state}`);
    }),
  );

  server.registerTool(
    "process_logs",
    {
      description: "Gives a background process's state and the end of its output, up to 32 KiB.",
      inputSchema: z.strictObject({
        sandbox,
        name,
        tailLines: z.int().min(1).default(100).describe("How many of the last lines to show."),
      }),
      annotations: READS,
    },
    handler(async ({ sandbox, name, tailLines }, signal) => {
      const found = await findProcess(await sandboxes.get(sandbox), name, signal);
      const { exitCode } = await found.status({ signal });
      const state = exitCode === null ? `It is ${found.state}` : `Exit code ${exitCode}`;
      return say(state, ...endOf(await found.logs({ tailLines, signal })));
    }),
  );

  server.registerTool(
    "list_processes",
    {
      description: "Lists the background processes of a sandbox, each with its state and command.",
      inputSchema: z.strictObject({ sandbox }),
      annotations: READS,
    },
    handler(async ({ sandbox }, signal) => {
      const all = await (await sandboxes.get(sandbox)).processes.list({ signal });
      const lines = all
        .slice(-MOST_LISTED)
        .map(({ name, id, state, command }) => `${name ?? id} ${state}: ${command.slice(0, 200)}`);
      const cut =
        all.length > MOST_LISTED ? [`[Cut: only the newest ${MOST_LISTED} are shown.]`] : [];
      return say(lines.join("\n") || "[There are none.]", ...cut);
    }),
  );

  server.registerTool(
    "stop_process",
    {
      description: "Ends a background process and all that it started.",
      inputSchema: z.strictObject({ sandbox, name }),
      annotations: DESTROYS,
    },
    handler(async ({ sandbox, name }, signal) => {
      await (await findProcess(await sandboxes.get(sandbox), name, signal)).terminate({ signal });
      return say(`Stopped ${name}`);
    }),
  );
}
