// The inspector's routes. All of them only read, and all lie under the token.
import { timingSafeEqual } from "node:crypto";
import { Hono } from "hono";
import { secureHeaders } from "hono/secure-headers";
import { streamSSE } from "hono/streaming";
import { getMimeType } from "hono/utils/mime";
import { layouts } from "../diagram/layouts.js";
import { KINDS, outlineOf } from "../diagram/outline.js";
import { bareSvg } from "../diagram/svg.js";
import { embedded } from "./embedded.generated.js";
import { feed, type Source } from "./feed.js";
import { toJsonLines } from "./history-file.js";
import type { History } from "./history.js";

/** Any port, so that the page can be reached through `ssh -L`. */
const LOOPBACK_HOST = /^(127\.0\.0\.1|localhost|\[::1\])(:\d+)?$/i;

const SELF = ["'self'"];
const NONE = ["'none'"];
const POLICY = {
  defaultSrc: NONE,
  scriptSrc: SELF,
  styleSrc: SELF,
  imgSrc: SELF,
  connectSrc: SELF,
  baseUri: NONE,
  formAction: NONE,
  frameAncestors: NONE,
  // The browser then refuses to turn any string into markup.
  requireTrustedTypesFor: ["'script'"],
  trustedTypes: NONE,
};

function page(): string {
  const templates = KINDS.map((kind) => {
    const chart = bareSvg(`Statechart: ${kind}`, outlineOf(kind), layouts[kind]);
    return `<template id="chart-${kind}">${chart}</template>`;
  });
  return embedded["index.html"].replace("<!-- charts -->", templates.join("\n"));
}

export function createApp(history: History, source: Source, token: string): Hono {
  const files = new Map(Object.entries({ ...embedded, "index.html": page() }));
  const expected = Buffer.from(token);
  const app = new Hono();

  app.use(secureHeaders({ contentSecurityPolicy: POLICY, strictTransportSecurity: false }));
  app.use(async (c, next) => {
    c.header("Cache-Control", "no-store");
    // A site can point its own name at 127.0.0.1, and the browser would then let it read replies.
    if (!LOOPBACK_HOST.test(c.req.header("Host") ?? ""))
      return c.text("Open the inspector as 127.0.0.1 or localhost.", 403);
    const given = Buffer.from(c.req.path.split("/")[1] ?? "");
    if (given.length !== expected.length || !timingSafeEqual(given, expected))
      return c.text("Open the inspector's whole URL, which ends in its token.", 403);
    if (c.req.method !== "GET") return c.text("The inspector is read-only.", 405, { Allow: "GET" });
    return next();
  });

  app.get("/:token", (c) => c.redirect(`/${token}/`));
  app.get("/:token/", (c) => c.html(files.get("index.html") ?? ""));
  app.get("/:token/history.jsonl", (c) =>
    c.body(toJsonLines(history), 200, { "Content-Type": "application/jsonl; charset=utf-8" }),
  );
  app.get("/:token/events", (c) =>
    streamSSE(c, async (stream) => {
      const left = new AbortController();
      stream.onAbort(() => left.abort());
      try {
        for await (const update of feed(history, source, left.signal)) {
          await stream.writeSSE({ data: JSON.stringify(update) });
        }
      } catch (error) {
        if (!left.signal.aborted) throw error;
      }
    }),
  );
  app.get("/:token/:file", (c) => {
    const name = c.req.param("file");
    const file = files.get(name);
    return file ? c.body(file, 200, { "Content-Type": getMimeType(name) ?? "" }) : c.notFound();
  });
  return app;
}
