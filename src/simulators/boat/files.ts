// Reading and writing files, inline and by signed URL.
import { posix } from "node:path";
import * as z from "zod";
import { type HttpContext, originOf, Refusal, type Route } from "../kit/http.js";
import type { Account } from "./account.js";
import { BoatRefusal, bodyOf, guestRefusal, hex, queryOf, success } from "./envelopes.js";
import type { Sandbox } from "./sandbox.js";

const INLINE_BYTES = 5 * 2 ** 20;
const ARTIFACT_BYTES = 50 * 2 ** 20;

const encoding = z.enum(["utf8", "base64"]).default("utf8");
const readQuery = z.object({ path: z.string().min(1), encoding });
const writeBody = readQuery.extend({ content: z.string() });
const urlBody = z.object({
  path: z.string().min(1),
  ttlSeconds: z.int().min(1).max(3600).default(900),
});

interface Grant {
  readonly sandbox: Sandbox;
  readonly path: string;
  readonly expiresAt: number;
}

function resolve({ machine: { home } }: Sandbox, given: string): string {
  const path = posix.resolve(home, given);
  if ([home, "/tmp"].some((root) => `${path}/`.startsWith(`${root}/`))) return path;
  throw new BoatRefusal(400, "invalid_path", "Paths must lie under /home/user or /tmp.");
}

async function read({ machine }: Sandbox, path: string, maxBytes: number): Promise<Buffer> {
  return machine.readFile(path, { maxBytes }).catch(({ code }: NodeJS.ErrnoException) => {
    if (code === "EFBIG") throw guestRefusal(`File is too large (over ${maxBytes} bytes).`);
    if (code === "EISDIR") throw guestRefusal("Path is not a file.");
    const cause = code === "ENOENT" ? "no such file or directory" : "cannot be read";
    throw guestRefusal(`${code}: ${cause}, stat '${path}'`);
  });
}

/** `signed` serves the signed URLs, which on Boat point at the sandbox's own machine. */
export function fileRoutes(route: Route, signed: Route, account: Account): void {
  const { clock } = account.kit;
  const grants = new Map<string, Grant>();

  route("GET /sandboxes/:id/files", "download", async (c) => {
    const query = queryOf(c, readQuery);
    const sandbox = await account.guestFor(c, "file");
    const path = resolve(sandbox, query.path);
    const bytes = await read(sandbox, path, INLINE_BYTES);
    const file = { ...query, path, size: bytes.length, content: bytes.toString(query.encoding) };
    return success("file.read", { success: true, ...file });
  });

  route("GET /sandboxes/:id/artifacts", "download", async (c) => {
    const query = queryOf(c, readQuery);
    const sandbox = await account.guestFor(c, "file");
    const bytes = await read(sandbox, resolve(sandbox, query.path), ARTIFACT_BYTES);
    return new Response(bytes, { headers: { "content-type": "application/octet-stream" } });
  });

  route("PUT /sandboxes/:id/files", "upload", async (c) => {
    const { content, ...body } = await bodyOf(c, writeBody);
    const sandbox = await account.guestFor(c, "file");
    const path = resolve(sandbox, body.path);
    const bytes = Buffer.from(content, body.encoding);
    if (bytes.length > INLINE_BYTES) {
      const details = { maxBytes: INLINE_BYTES, sizeBytes: bytes.length };
      throw new BoatRefusal(413, "file_too_large", "The file is over 5 MiB.", { details });
    }
    await sandbox.machine
      .writeFile(path, bytes, { parents: true })
      .catch(({ code }: NodeJS.ErrnoException) => {
        throw guestRefusal(`${code === "ENOTDIR" ? "EEXIST" : code}: cannot write '${path}'`);
      });
    return success("file.written", { success: true, ...body, path, size: bytes.length });
  });

  route("POST /sandboxes/:id/files/upload-url", "other", async (c) => {
    const body = await bodyOf(c, urlBody);
    const sandbox = await account.guestFor(c, "file");
    const path = resolve(sandbox, body.path);
    const token = hex(32);
    const expiresAt = clock.now() + body.ttlSeconds * 1000;
    for (const [oldest, grant] of grants) {
      if (grant.expiresAt > clock.now()) break;
      grants.delete(oldest);
    }
    grants.set(token, { sandbox, path, expiresAt });
    const url = `${originOf(c)}/machine/files?token=${token}`;
    return success("file.upload_url", { url, method: "PUT", path, expiresAt: new Date(expiresAt) });
  });

  const grantFor = (c: HttpContext): Grant => {
    const grant = grants.get(c.req.query("token") ?? "");
    if (!grant || grant.expiresAt <= clock.now())
      throw new Refusal(403, "The link is wrong or has expired.", { code: "forbidden" });
    if (grant.sandbox.deleted || grant.sandbox.state !== "idle")
      throw new Refusal(502, "The machine is not there.", { code: "bad_gateway" });
    return grant;
  };

  signed("PUT /files", "upload", async (c) => {
    // The file is replaced only once all of it has come.
    const bytes = new Uint8Array(await c.req.arrayBuffer());
    const { sandbox, path } = grantFor(c);
    await sandbox.machine.writeFile(path, bytes, { parents: true }).catch(({ message }: Error) => {
      throw new Refusal(400, message, { code: "write_failed" });
    });
    return Response.json({ success: true, path, size: bytes.length });
  });
}
