// The routes of the page's own files, all under the token.
import { Hono } from "hono";
import { secureHeaders } from "hono/secure-headers";
import { getMimeType } from "hono/utils/mime";
import { layouts } from "../diagram/layouts.js";
import { KINDS, outlineOf } from "../diagram/outline.js";
import { bareSvg } from "../diagram/svg.js";
import { objectionTo } from "./access.js";
import { embedded } from "./embedded.generated.js";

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

export function createApp(token: string): Hono {
  const files = new Map(Object.entries({ ...embedded, "index.html": page() }));
  const app = new Hono();

  app.use(secureHeaders({ contentSecurityPolicy: POLICY, strictTransportSecurity: false }));
  app.use(async (c, next) => {
    c.header("Cache-Control", "no-store");
    const objection = objectionTo(c.req.header("Host") ?? "", c.req.path, token);
    if (objection) return c.text(objection, 403);
    if (c.req.method !== "GET") return c.text("The inspector is read-only.", 405, { Allow: "GET" });
    return next();
  });

  app.get("/:token", (c) => c.redirect(`/${token}/`));
  app.get("/:token/", (c) => c.html(files.get("index.html") ?? ""));
  app.get("/:token/:file", (c) => {
    const name = c.req.param("file");
    const file = files.get(name);
    return file ? c.body(file, 200, { "Content-Type": getMimeType(name) ?? "" }) : c.notFound();
  });
  return app;
}
