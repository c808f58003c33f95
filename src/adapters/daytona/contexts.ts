// A build's files go to Daytona's object storage first, under credentials that it lends for that.
import { createHash, createHmac } from "node:crypto";
import { AdapterError, type Call, isOk, path, refused } from "../../adapter.js";
import type { Api } from "./api.js";
import { replies } from "./wire.js";

const sha256 = (data: Uint8Array | string): string =>
  createHash("sha256").update(data).digest("hex");

interface Signer {
  readonly accessKey: string;
  readonly secret: string;
  readonly region: string;
}

/** The `authorization` of a PUT with no query, by AWS Signature Version 4. It signs every header. */
export function signPut(
  { accessKey, secret, region }: Signer,
  route: string,
  headers: Readonly<Record<string, string>> & {
    "x-amz-date": string;
    "x-amz-content-sha256": string;
  },
): string {
  const names = Object.keys(headers).sort();
  const lines = names.map((name) => `${name}:${headers[name]}`);
  const request = [
    "PUT",
    route,
    "",
    ...lines,
    "",
    names.join(";"),
    headers["x-amz-content-sha256"],
  ];
  const scope = [headers["x-amz-date"].slice(0, 8), region, "s3", "aws4_request"];
  const text = [
    "AWS4-HMAC-SHA256",
    headers["x-amz-date"],
    scope.join("/"),
    sha256(request.join("\n")),
  ];
  const signature = [...scope, text.join("\n")].reduce<Buffer>(
    (key, part) => createHmac("sha256", key).update(part).digest(),
    Buffer.from(`AWS4${secret}`),
  );
  return `AWS4-HMAC-SHA256 Credential=${accessKey}/${scope.join("/")}, SignedHeaders=${names.join(";")}, Signature=${signature.toString("hex")}`;
}

/** Gives the hash that names the archive in a build. Storing it starts nothing, so a failure is a refusal. */
export async function pushContext(api: Api, bytes: Uint8Array, call: Call): Promise<string> {
  const access = await api.read("/object-storage/push-access", replies.storage, call);
  const digest = sha256(bytes);
  const hash = digest.slice(0, 32);
  const url =
    access.storageUrl + path`/${access.bucket}/${access.organizationId}/${hash}/context.tar`;
  const { host, pathname } = new URL(url);
  const signed = {
    host,
    "x-amz-content-sha256": digest,
    "x-amz-date": new Date().toISOString().replace(/[-:]|\.\d+/g, ""),
    "x-amz-security-token": access.sessionToken,
  };
  const headers = { ...signed, authorization: signPut(access, pathname, signed) };
  const what = "The upload of the build's context";
  const reply = await api
    .sendTo({ what, method: "PUT", url, headers, body: { bytes } }, call)
    .catch((error: unknown) => {
      if (!(error instanceof AdapterError) || error.effect === "none") throw error;
      throw refused("UNAVAILABLE", error.message, { retryable: true });
    });
  if (isOk(reply)) return hash;
  // Only the code, because the rest of the reply can repeat the credentials.
  const [, code = "no reason given"] = /<Code>(\w+)</.exec(reply.body.toString()) ?? [];
  const message = `${what} failed (HTTP ${reply.status}, ${code}).`;
  throw refused("UNAVAILABLE", message, { retryable: reply.status >= 500 });
}
