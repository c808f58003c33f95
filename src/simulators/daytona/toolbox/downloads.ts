import * as z from "zod";
import type { Machine } from "../../../host/index.js";
import type { HttpContext } from "../../kit/http.js";
import type { Account } from "../account.js";
import { bodyOf, DaemonRefusal, toolboxErrorBody } from "../errors.js";
import type { DaemonRoute } from "./proxy.js";
import { pathOf } from "./uploads.js";

/** Fixed, so a file that holds it corrupts the reply. */
const BOUNDARY = "DAYTONA-FILE-BOUNDARY";
const LARGEST_FILE_BYTES = 2 ** 30;

const pathsSchema = z.object({ paths: z.array(z.string()).min(1) });

export function downloadRoutes(route: DaemonRoute, account: Account): void {
  route("GET /files/download", "download", async (c, guest) => {
    const contents = await read(guest(), pathOf(c));
    const headers = { "content-type": "application/octet-stream", "accept-ranges": "bytes" };
    const range = rangeOf(c, contents.length);
    if (!range) return bytesReply([contents], 200, headers);
    const [start, end] = range;
    if (start >= end) return bytesReply([], 416, { "content-range": `bytes */${contents.length}` });
    return bytesReply([contents.subarray(start, end)], 206, {
      ...headers,
      "content-range": `bytes ${start}-${end - 1}/${contents.length}`,
    });
  });

  route("POST /files/bulk-download", "download", async (c, guest) => {
    const chunks: Buffer[] = [];
    for (const path of (await bodyOf(c, pathsSchema, DaemonRefusal)).paths) {
      try {
        chunks.push(...part("file", path, await read(guest(), path)));
      } catch (error) {
        if (!(error instanceof DaemonRefusal)) throw error;
        const code = error.code ?? "INVALID_FILE_PATH";
        const body = JSON.stringify({ ...toolboxErrorBody(account, error, c), code });
        chunks.push(...part("error", path, Buffer.from(body)));
      }
    }
    chunks.push(Buffer.from(`--${BOUNDARY}--\r\n`));
    return bytesReply(chunks, 200, { "content-type": `multipart/form-data; boundary=${BOUNDARY}` });
  });
}

async function read(guest: Machine, path: string): Promise<Buffer> {
  try {
    const contents = await guest.readFile(path, { maxBytes: LARGEST_FILE_BYTES });
    // The daemon takes the length from stat, which is 0 there.
    return path.startsWith("/proc/") ? Buffer.alloc(0) : contents;
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    if (code === "ENOENT") throw new DaemonRefusal(404, message, { code: "FILE_NOT_FOUND" });
    if (code === "EACCES") throw new DaemonRefusal(403, message, { code: "FILE_ACCESS_DENIED" });
    throw new DaemonRefusal(400, message);
  }
}

/** The start, and the end not included. */
function rangeOf(c: HttpContext, size: number): [number, number] | undefined {
  const [, first, last] = /^bytes=(\d*)-(\d*)$/.exec(c.req.header("range") ?? "") ?? [];
  if (first) return [Number(first), last ? Math.min(Number(last) + 1, size) : size];
  return last ? [Math.max(size - Number(last), 0), size] : undefined;
}

function part(name: "file" | "error", path: string, contents: Buffer): Buffer[] {
  const quoted = path.replace(/["\\]/g, "\\$&").replace(/[\r\n]/g, "_");
  const encoded = encodeURIComponent(path).replace(/['()*]/g, escape);
  const head = [
    `--${BOUNDARY}`,
    `Content-Disposition: form-data; name="${name}"; filename="${quoted}"; filename*=utf-8''${encoded}`,
    `Content-Type: ${name === "file" ? "application/octet-stream" : "application/json"}`,
    `Content-Length: ${contents.length}`,
  ];
  return [Buffer.from(`${head.join("\r\n")}\r\n\r\n`), contents, Buffer.from("\r\n")];
}

/** As a stream, because a `Response` would copy bytes given to it whole. */
function bytesReply(chunks: Buffer[], status: number, headers: Record<string, string>): Response {
  const length = chunks.reduce((sum, chunk) => sum + chunk.length, 0);
  const body = new ReadableStream<Uint8Array>({
    start(controller) {
      for (const chunk of chunks) controller.enqueue(chunk);
      controller.close();
    },
  });
  return new Response(body, { status, headers: { ...headers, "content-length": String(length) } });
}
