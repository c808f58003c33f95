// Dockerfile builds: the object storage that holds their contexts, and their logs.
import { createHash, randomBytes } from "node:crypto";
import { posix } from "node:path";
import { unpackTar } from "modern-tar";
import { type HttpServer, originOf, Refusal, type Route } from "../kit/http.js";
import type { Account } from "./account.js";
import { toolboxError } from "./errors.js";
import type { Snapshot, Snapshots } from "./snapshots.js";

const BUCKET = "daytona-volume-builds";

export class Builds {
  /** The paths in each stored context, by its hash. */
  readonly #contexts = new Map<string, readonly string[]>();
  readonly #account: Account;
  readonly #token = randomBytes(24).toString("base64");

  constructor(account: Account) {
    this.#account = account;
  }

  /** Nothing is fetched or run. A plain `COPY` of a path that no context holds fails. */
  plan(dockerfile: string, hashes: readonly string[]): Snapshot["build"] {
    const paths = hashes.flatMap((hash) => this.#contexts.get(hash) ?? []);
    const steps = dockerfile.split(/\r?\n/).filter((line) => /^[A-Z]+ /.test(line));
    const lines: string[] = [];
    for (const [index, step] of steps.entries()) {
      lines.push(`Step ${index + 1}/${steps.length} : ${step}\n`);
      const [, source = "."] = /^COPY (\w[\w./-]*) \S+$/.exec(step) ?? [];
      const within = posix.join(source, "/");
      if (source === "." || paths.some((path) => `${path}/`.startsWith(within))) continue;
      const failure = `COPY failed: ${source} is not in the build context`;
      return { lines: [...lines, `${failure}\n`], failure };
    }
    return { lines };
  }

  serve(http: HttpServer, api: Route, snapshots: Snapshots): void {
    const account = this.#account;
    api("GET /object-storage/push-access", "read", (c) =>
      c.json({
        storageUrl: `${originOf(c)}/storage`,
        bucket: BUCKET,
        region: "us-east-1",
        accessKey: "simulated",
        secret: "simulated-secret",
        sessionToken: this.#token,
        organizationId: account.id,
      }),
    );
    api("GET /snapshots/:id/build-logs-url", "read", (c) => {
      const { id } = snapshots.get(c.req.param("id")).record;
      return c.json({ url: `${originOf(c)}/proxy/snapshots/${id}/build-logs` });
    });

    const storage = http.service({
      prefix: `/storage/${BUCKET}/${account.id}`,
      refuse: ({ status, code = "InternalError" }) =>
        new Response(`<Error><Code>${code}</Code></Error>`, { status }),
    });
    storage("PUT /:hash/context.tar", "other", async (c) => {
      const bytes = new Uint8Array(await c.req.arrayBuffer());
      const isSigned = c.req.header("authorization")?.includes("Credential=simulated/");
      if (!isSigned || c.req.header("x-amz-security-token") !== this.#token)
        throw new Refusal(403, "", { code: "AccessDenied" });
      if (c.req.header("x-amz-content-sha256") !== createHash("sha256").update(bytes).digest("hex"))
        throw new Refusal(400, "", { code: "XAmzContentSHA256Mismatch" });
      const paths = (await unpackTar(bytes)).map(({ header }) => posix.normalize(header.name));
      this.#contexts.set(c.req.param("hash") ?? "", paths);
      return c.body(null);
    });

    const proxy = http.service({
      prefix: "/proxy",
      refuse: (refusal, c) => toolboxError(account, refusal, c),
    });
    proxy("GET /snapshots/:id/build-logs", "read", (c) => {
      if (!account.accepts(c.req.header("authorization"))) throw new Refusal(401, "bad key");
      const { record, build } = snapshots.get(c.req.param("id"));
      if (!build || record.state === "pending") throw new Refusal(404, "no build log yet");
      return c.text(build.lines.slice(0, record.state === "building" ? 1 : undefined).join(""));
    });
  }
}
