import { once } from "node:events";
import type { BeachsideClient } from "../../api/client/client.js";
import type { CreateInput } from "../../api/sandbox/create.js";
import { importPeer } from "../../contract/peers.js";
import { OwnSandboxes } from "./own-sandboxes.js";
import { instructionsFor, registerTools } from "./tools.js";

export interface McpOptions {
  /** Ends the server, as the end of stdin does. */
  signal?: AbortSignal | undefined;
  /** How each sandbox is made. Without `key`, it is kept alive while the server runs. */
  create?: CreateInput | undefined;
  /** Serve the one sandbox of this `getOrCreate` key, and leave it when the server ends. */
  key?: string | undefined;
  /** What the server reports as its version. */
  version?: string | undefined;
}

/** Serves sandbox tools on stdin and stdout. Settles once it has ended and destroyed its sandboxes. */
export async function serveMcp(
  client: BeachsideClient,
  { signal, create = {}, key, version = "0.0.0" }: McpOptions = {},
): Promise<void> {
  const [{ McpServer }, { serveStdio, StdioServerTransport }] = await importPeer(
    "@modelcontextprotocol/server@2",
    () =>
      Promise.all([
        import("@modelcontextprotocol/server"),
        import("@modelcontextprotocol/server/stdio"),
      ]),
  );
  const sandboxes = new OwnSandboxes(client, create, key);
  const end = new AbortController();
  const ended = AbortSignal.any(signal ? [signal, end.signal] : [end.signal]);

  // `serveStdio` takes `onclose` for itself, and does not say when the connection is over.
  class Transport extends StdioServerTransport {
    override async close(): Promise<void> {
      await super.close();
      end.abort();
    }
  }

  const connection = serveStdio(
    () => {
      const server = new McpServer(
        { name: "beachside", version },
        { instructions: instructionsFor(sandboxes) },
      );
      registerTools(server, sandboxes);
      return server;
    },
    {
      transport: new Transport(),
      onerror: ({ message }) => void process.stderr.write(`beachside mcp: ${message}\n`),
    },
  );
  if (!ended.aborted) await once(ended, "abort");
  await connection.close().finally(() => sandboxes.destroyAll());
}
