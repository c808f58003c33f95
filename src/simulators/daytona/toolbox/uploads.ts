import { posix } from "node:path";
import type { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { Busboy } from "@fastify/busboy";
import type { Machine } from "../../../host/index.js";
import type { HttpContext } from "../../kit/http.js";
import type { Account } from "../account.js";
import { DaemonRefusal } from "../errors.js";
import { type DaemonRoute, rawBodyOf } from "./proxy.js";

const STORE = 'mkdir -p "${1%/*}/" && exec cat >"$1"';

/** No upload is atomic: each truncates in place, and an aborted one leaves a partial file. */
export function uploadRoutes(route: DaemonRoute, account: Account): void {
  route("POST /files/bulk-upload", "upload", async (c, guest) => {
    const files: { path: string; bytes: number }[] = [];
    const errors: string[] = [];
    await readParts(c, async (name, contents, fields) => {
      const path = fields.get(name.replace(/\.file$/, ".path"))?.trim();
      try {
        if (!path) throw new Error(`${name}: missing .path metadata`);
        files.push({ path, bytes: await store(guest(), path, contents) });
      } catch (error) {
        errors.push((error as Error).message);
      }
    });
    if (errors.length === 0) return c.json({ files });
    return c.json({ errors, files: files.length > 0 ? files : null }, 400);
  });

  route("POST /files/upload-v2", "upload", async (c, guest) => {
    if (account.isOlder) return c.text("404 page not found", 404);
    const path = pathOf(c);
    if (c.req.header("content-type")?.startsWith("multipart/")) await storeField(c, guest, path);
    else await store(guest(), path, await rawBodyOf(c));
    return c.json({ name: posix.basename(path), path, type: "file" });
  });

  route("POST /files/upload", "upload", async (c, guest) => {
    if (!(account.switches.legacyUpload ?? account.isOlder))
      return c.text("404 page not found", 404);
    await storeField(c, guest, pathOf(c));
    return c.body(null);
  });
}

export function pathOf(c: HttpContext): string {
  const path = c.req.query("path");
  if (path) return path;
  throw new DaemonRefusal(400, "path is required");
}

async function storeField(c: HttpContext, guest: () => Machine, path: string): Promise<void> {
  let found = false;
  await readParts(c, async (name, contents) => {
    if (name !== "file") return;
    found = true;
    await store(guest(), path, contents);
  });
  if (!found) throw new DaemonRefusal(400, "no such file in the form");
}

/** Streams each file of a form to `onFile`, with the fields that came before it. */
async function readParts(
  c: HttpContext,
  onFile: (name: string, contents: Readable, fields: Map<string, string>) => Promise<void>,
): Promise<void> {
  const fields = new Map<string, string>();
  const files: Readable[] = [];
  const stores: Promise<void>[] = [];
  try {
    const form = new Busboy({
      headers: { "content-type": c.req.header("content-type") ?? "" },
      isPartAFile: (name) => !name?.endsWith(".path"),
    });
    form.on("field", (name, value) => fields.set(name, value));
    form.on("file", (name, contents) => {
      files.push(contents.on("error", () => {}));
      const storing = onFile(name, contents, fields).finally(() => contents.resume());
      storing.catch(() => {});
      stores.push(storing);
    });
    await pipeline(await rawBodyOf(c), form);
  } catch (error) {
    for (const contents of files) contents.destroy();
    throw new DaemonRefusal(400, (error as Error).message);
  }
  await Promise.all(stores);
}

/** Writes as the guest's user, inside the guest. Gives the number of bytes. */
async function store(guest: Machine, path: string, contents: Readable): Promise<number> {
  const program = await guest.spawn([
    "/bin/sh",
    "-c",
    STORE,
    "sh",
    posix.resolve(guest.home, path),
  ]);
  try {
    let bytes = 0;
    for await (const chunk of contents as AsyncIterable<Buffer>) {
      bytes += chunk.length;
      // A failed write is not an error here: the rest of the form must still be read.
      await new Promise((resolve) => program.stdin.write(chunk, resolve));
    }
    program.stdin.end();
    const complaint = await text(program.stderr);
    if ((await program.exited) !== 0) throw new DaemonRefusal(400, `${path}: ${complaint.trim()}`);
    return bytes;
  } finally {
    program.release();
  }
}
