// Pages follow the history over WebSockets, because a browser allows only six open HTTP requests to
// one server.
import type { Server } from "node:http";
import { promisify } from "node:util";
import { type WebSocket, WebSocketServer } from "ws";
import { objectionTo } from "./access.js";
import { feed, type Source } from "./feed.js";
import type { History } from "./history.js";

/** How long closing waits for a page to take its last events. */
const FAREWELL_MS = 2000;

/** Feeds each page that connects. The function it returns sends what is left, and hangs up. */
export function feedPages(
  server: Server,
  history: History,
  source: Source,
  token: string,
): () => void {
  const pages = new Map<WebSocket, AbortController>();
  const follow = async (page: WebSocket): Promise<void> => {
    const ending = new AbortController();
    pages.set(page, ending);
    page.on("error", () => page.terminate());
    page.on("close", () => {
      pages.delete(page);
      ending.abort();
    });
    const send = promisify<string, void>((text, sent) => page.send(text, (error) => sent(error)));
    for await (const update of feed(history, source, ending.signal))
      await send(JSON.stringify(update));
    page.close();
  };

  const sockets = new WebSocketServer({
    noServer: true,
    maxPayload: 1024,
    verifyClient: ({ req }, answer) =>
      answer(!objectionTo(req.headers.host ?? "", req.url ?? "", token), 403),
  });
  server.on("upgrade", (request, socket, head) =>
    sockets.handleUpgrade(request, socket, head, (page) => {
      follow(page).catch(() => page.terminate());
    }),
  );
  return () => {
    sockets.close();
    for (const [page, ending] of pages) {
      ending.abort();
      setTimeout(() => page.terminate(), FAREWELL_MS).unref();
    }
  };
}
