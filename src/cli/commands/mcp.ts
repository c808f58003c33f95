import type { Command } from "commander";
import { connected, type CreationFlags, envOption, imageOption, labelOption } from "../options.js";
import { note } from "../output.js";
import { variablesOf, withSession } from "../session.js";

export function addMcp(program: Command): void {
  connected(program, "mcp", "serve sandboxes to an agent, over MCP on stdio")
    .option("--key <name>", "serve one sandbox of this name, and keep it across restarts")
    .addOption(imageOption())
    .addOption(envOption())
    .addOption(labelOption("label its sandboxes"))
    .action((_flags, command: Command) =>
      withSession<CreationFlags & { readonly key?: string }>(
        command,
        async ({ client, flags, signal }) => {
          const create = { labels: flags.label, env: variablesOf(flags) };
          const { serveMcp } = await import("../../integrations/mcp/index.js");
          note("Waiting for an MCP client on stdin. Press Ctrl-C to stop.");
          await serveMcp(client, { signal, create, key: flags.key, version: program.version() });
        },
      ),
    );
}
