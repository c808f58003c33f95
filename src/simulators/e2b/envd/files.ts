// envd's two plain routes for files. They act as the guest's user here, and as root on E2B.
import { once } from "node:events";
import { posix } from "node:path";
import { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { Busboy } from "@fastify/busboy";
import type { Machine } from "../../../host/index.js";
import { type HttpContext, Refusal } from "../../kit/http.js";
import { webStreamOf } from "./connect.js";
import type { EnvdRoute } from "./proxy.js";

const RAW_UPLOADS_SINCE = "0.5.7";
const SIZE_DIGITS = 20;

const STORE = `[ ! -d "$1" ] || exit 3; mkdir -p "\${1%/*}/" && exec cat >"$1"`;
/** Says the file's size, then prints $3 bytes from offset $2. */
const FETCH = `[ ! -d "$1" ] || exit 3; exec <"$1" 2>/dev/null
printf %${SIZE_DIGITS}d "$(stat -L -c %s /dev/stdin)"
exec dd bs=1M iflag=skip_bytes,count_bytes skip="$2" count="$3"`;

export function resolve({ home }: Machine, path: string | undefined): string {
  if (path) return posix.resolve(home, path.replace(/^~(\/|$)/, "./"));
  throw new Refusal(400, "path is required");
}

/** Truncates in place, so an upload that is cut leaves part of a file. */
async function store(machine: Machine, path: string, contents: Readable): Promise<object> {
  const program = await machine.spawn(["/bin/sh", "-c", STORE, "sh", path]);
  try {
    // A failed write is reported below, once the rest of the body has been read.
    for await (const chunk of contents)
      await new Promise((done) => program.stdin.write(chunk, done));
    program.stdin.end();
    const [complaint, code] = await Promise.all([text(program.stderr), program.exited]);
    if (code === 0) return { path, name: posix.basename(path), type: "file" };
    if (code === 3) throw new Refusal(400, `path is a directory: ${path}`);
    throw new Refusal(complaint.includes("No space") ? 507 : 500, complaint.trim());
  } finally {
    program.release();
  }
}

async function storeForm(c: HttpContext, machine: Machine): Promise<object[]> {
  const headers = { "content-type": c.req.header("content-type") ?? "" };
  const form = new Busboy({ headers, preservePath: true, isPartAFile: (name) => name === "file" });
  const parts: Readable[] = [];
  const stores: Promise<object>[] = [];
  form.on("file", (_name, contents, filename) => {
    const storing = (async () =>
      store(machine, resolve(machine, c.req.query("path") ?? filename), contents))();
    storing.catch(() => contents.resume());
    parts.push(contents.on("error", () => {}));
    stores.push(storing);
  });
  await pipeline(c.env.incoming, form).catch(({ message }: Error) => {
    for (const contents of parts) contents.destroy();
    throw new Refusal(400, message);
  });
  return Promise.all(stores);
}

async function fetchFile(c: HttpContext, machine: Machine): Promise<Response> {
  const path = resolve(machine, c.req.query("path"));
  const [range, first = 0, last] = /^bytes=(\d+)-(\d*)$/.exec(c.req.header("range") ?? "") ?? [];
  const [start, wanted] = [Number(first), last ? Number(last) + 1 : Number.MAX_SAFE_INTEGER];
  const program = await machine.spawn(
    ["/bin/sh", "-c", FETCH, "sh", path, start, wanted - start].map(String),
  );
  c.env.outgoing.once("close", () => program.release());
  await once(program.stdout, "readable");
  const digits = program.stdout.read(SIZE_DIGITS) as Buffer | null;
  if (!digits) {
    if ((await program.exited) === 3) throw new Refusal(400, `path '${path}' is a directory`);
    throw new Refusal(404, `path '${path}' does not exist`);
  }
  const size = Number(digits);
  const end = Math.min(wanted, size);
  if (range && start >= end) return c.body(null, 416, { "content-range": `bytes */${size}` });
  if (range) c.header("content-range", `bytes ${start}-${end - 1}/${size}`);
  c.header("content-type", "application/octet-stream");
  c.header("transfer-encoding", "chunked");
  return c.body(webStreamOf(program.stdout), range ? 206 : 200);
}

export function fileRoutes(route: EnvdRoute): void {
  route("GET /files", "download", (c, { machine }) => fetchFile(c, machine));

  route("POST /files", "upload", async (c, { machine, blueprint: { envdVersion } }) => {
    if (c.req.header("content-type")?.startsWith("multipart/"))
      return c.json(await storeForm(c, machine));
    if (envdVersion.localeCompare(RAW_UPLOADS_SINCE, "en", { numeric: true }) < 0)
      throw new Refusal(400, "error parsing multipart form");
    return c.json([await store(machine, resolve(machine, c.req.query("path")), c.env.incoming)]);
  });
}
