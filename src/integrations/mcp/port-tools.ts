import type { McpServer } from "@modelcontextprotocol/server";
import * as z from "zod";
import type { SandboxHandle } from "../../api/sandbox/handle.js";
import { BeachsideError } from "../../contract/errors.js";
import type { OwnSandboxes } from "./own-sandboxes.js";
import { say } from "./replies.js";
import { handler, sandbox } from "./tool.js";

const WAIT_SECONDS = 30;

/** Prefers a port forward, which needs no credentials and opens nothing to the internet. */
async function describe(box: SandboxHandle, port: number): Promise<string> {
  try {
    return `${(await box.forwardPort(port)).url}\nIt works on the user's computer only.`;
  } catch (error) {
    if (!(error instanceof BeachsideError && error.code === "UNSUPPORTED")) throw error;
    const { url, access, headers } = await box.preview(port);
    const needs = headers ? ` Send these headers: ${JSON.stringify(headers)}` : "";
    return `${url}\nThis address is ${access}.${needs}`;
  }
}

export function registerPortTools(server: McpServer, sandboxes: OwnSandboxes): void {
  /** A forward lasts as long as the client, so each port gets one. */
  const previews = new Map<string, string>();
  server.registerTool(
    "preview_port",
    {
      description: `Gives the user a URL for a server in a sandbox. It waits up to ${WAIT_SECONDS} seconds for the port to accept connections.`,
      inputSchema: z.strictObject({ sandbox, port: z.int().min(1).max(65_535) }),
      annotations: { destructiveHint: false, idempotentHint: true },
    },
    handler(async ({ sandbox, port }, signal) => {
      const box = await sandboxes.get(sandbox);
      await box.waitForPort(port, { timeoutSeconds: WAIT_SECONDS, signal });
      const key = `${box.id}:${port}`;
      const text = previews.get(key) ?? (await describe(box, port));
      previews.set(key, text);
      return say(text);
    }),
  );
}
