import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { basename } from "node:path";
import { getRequestListener } from "@hono/node-server";
import * as z from "zod";
import type { BeachsideClient } from "../api/client/client.js";
import { BeachsideError } from "../contract/errors.js";
import { parse } from "../contract/parse.js";
import { createApp } from "./app.js";
import type { Source } from "./feed.js";
import { readHistory, writeHistory } from "./history-file.js";
import { History } from "./history.js";
import { feedPages } from "./sockets.js";

/** Where the inspector listens, and how much history it keeps. */
export interface InspectorOptions {
  /** A port on 127.0.0.1. Defaults to any that is free. */
  readonly port?: number | undefined;
  /** How many of the latest transitions are kept: at most 200,000, and 50,000 by default. */
  readonly maxEvents?: number | undefined;
}

/** A page being served. It keeps the process alive until it is closed. */
export interface Inspector extends AsyncDisposable {
  /** Holds the token: whoever has it, on this host, can read the history. */
  readonly url: string;
  /** Writes the history as JSON Lines, which `openHistory` reads. Also works after `close()`. */
  save(path: string): Promise<void>;
  /** Stops recording and serving. The client stays open. Safe to repeat. */
  close(): Promise<void>;
}

const MAX_EVENTS = 200_000;
const optionsSchema = z.strictObject({
  port: z.int().min(0).max(65_535).default(0),
  maxEvents: z.int().min(1).max(MAX_EVENTS).optional(),
});
const pathSchema = z.string().min(1);
const clientSchema = z.custom<BeachsideClient>(
  (value) => typeof (value as Partial<BeachsideClient> | undefined)?.resources === "function",
  "expected the result of await Beachside.connect(…)",
);

async function serve(
  history: History,
  source: Source,
  port: number,
  stopRecording?: () => void,
): Promise<Inspector> {
  const token = randomBytes(16).toString("hex");
  const { fetch } = createApp(token);
  // By default the listener swaps the global Request and Response, which are the application's.
  const listener = getRequestListener(fetch, { overrideGlobalObjects: false });
  const server = createServer((request, response) => void listener(request, response));
  const stopFeeding = feedPages(server, history, source, token);
  await once(server.listen(port, "127.0.0.1"), "listening").catch(
    ({ code }: NodeJS.ErrnoException) => {
      stopRecording?.();
      const message = `The inspector cannot listen on port ${port} (${code}). Choose another, or leave the port out.`;
      throw new BeachsideError("UNAVAILABLE", message, { effect: "none", reason: code });
    },
  );

  const close = async (): Promise<void> => {
    stopRecording?.();
    stopFeeding();
    await new Promise((closed) => server.close(closed).closeAllConnections());
  };
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/${token}/`,
    save: async (path) => writeHistory(parse(pathSchema, path, "path"), history),
    close,
    [Symbol.asyncDispose]: close,
  };
}

/** Serves a live page of this client's resources, their statecharts and their timelines. */
export async function startInspector(
  client: BeachsideClient,
  options: InspectorOptions = {},
): Promise<Inspector> {
  parse(clientSchema, client, "client");
  const { port, maxEvents = 50_000 } = parse(optionsSchema, options, "inspector options");
  const history = new History(maxEvents);
  for (const { state, ...summary } of client.resources()) {
    history.add({ ...summary, from: null, to: state, event: `seen.${state}`, at: Date.now() });
  }
  const stopRecording = client.on("transition", (transition) => history.add(transition));
  return serve(history, { name: client.provider, isLive: true }, port, stopRecording);
}

/** Serves the same page for a saved history. `maxEvents` defaults to its maximum. */
export async function openHistory(
  path: string,
  options: InspectorOptions = {},
): Promise<Inspector> {
  const { port, maxEvents = MAX_EVENTS } = parse(optionsSchema, options, "inspector options");
  const history = new History(maxEvents);
  await readHistory(parse(pathSchema, path, "path"), history);
  return serve(history, { name: basename(path), isLive: false }, port);
}
