// Pushes sandbox states to a browser. Each open page is one `subscribe` for each sandbox.
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import type { SandboxHandle } from "beachside";

const PAGE = readFileSync(new URL("index.html", import.meta.url));

function push(boxes: readonly SandboxHandle[], response: ServerResponse): void {
  response.writeHead(200, { "Content-Type": "text/event-stream" });
  for (const box of boxes) {
    // The listener is called at once, so a page that opens late starts from the present state.
    const unsubscribe = box.subscribe((state) => {
      response.write(`data: ${JSON.stringify({ id: box.id, state })}\n\n`);
    });
    response.on("close", unsubscribe);
  }
}

export async function serveStates(
  boxes: readonly SandboxHandle[],
): Promise<{ url: string; close(): void }> {
  const server = createServer(({ url }, response) => {
    if (url === "/states") push(boxes, response);
    else if (url === "/") response.writeHead(200, { "Content-Type": "text/html" }).end(PAGE);
    else response.writeHead(404).end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/`,
    close: () => server.close().closeAllConnections(),
  };
}
