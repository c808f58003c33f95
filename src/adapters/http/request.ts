import { randomUUID } from "node:crypto";
import { Readable } from "node:stream";
import type * as Undici from "undici/index.js";

/** What a request carries: JSON, raw bytes or a form. */
export type HttpBody =
  /** `chunked` leaves its length undeclared. */
  | { readonly json: unknown; readonly chunked?: boolean }
  | { readonly bytes: Uint8Array }
  /** Sent as `multipart/form-data`, in order and in chunks. Bytes become a file part. */
  | { readonly form: Readonly<Record<string, string | Uint8Array>> };

/** One request for an {@link Http} to send. */
export interface HttpRequest {
  /**
   * Names the request in errors, such as `Daytona's POST /sandbox`. Unlike the URL, it must hold no
   * secret.
   */
  readonly what: string;
  readonly method: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  /** Absolute, with no query. Build its path with {@link path}. */
  readonly url: string;
  /** An undefined value is left out, and a list repeats its key. */
  readonly query?:
    | Readonly<Record<string, string | number | boolean | readonly string[] | undefined>>
    | undefined;
  /** Names are in lower case. */
  readonly headers?: Readonly<Record<string, string>> | undefined;
  readonly body?: HttpBody | undefined;
  /** How long the server may rightly stay silent, on top of the call's `requestSeconds`. */
  readonly holdSeconds?: number | undefined;
  /** A longer reply is dropped unread. Default 16 MiB. */
  readonly maxBytes?: number | undefined;
  /** Takes a 2xx reply as it arrives, in place of `body` and with no limit. It must not throw. */
  readonly onData?: ((bytes: Buffer) => void) | undefined;
}

/** A template tag that keeps each value one path segment, whatever it holds. */
export function path(
  parts: TemplateStringsArray,
  ...values: readonly (string | number | boolean)[]
): string {
  // Through UTF-8, because `encodeURIComponent` throws on half a surrogate pair.
  const segments = values.map((value) => encodeURIComponent(Buffer.from(`${value}`).toString()));
  return String.raw(parts, ...segments);
}

/** @internal */
export interface Encoded {
  readonly options: Undici.Dispatcher.DispatchOptions & { readonly origin: string };
  readonly bodyBytes: number;
}

/** @internal */
export function encode(request: HttpRequest): Encoded {
  const { method, url, query = {} } = request;
  // Cut by hand: `URL` would resolve a segment such as `..`, and so change the route.
  const pathStart = `${url}/`.indexOf("/", url.indexOf("//") + 2);
  const pairs = Object.entries(query).flatMap(([name, value]) =>
    [value ?? []].flat().map((one) => path`${name}=${one}`),
  );
  const { body, type, bytes } = encodeBody(request.body);
  return {
    options: {
      method,
      origin: url.slice(0, pathStart),
      path: (url.slice(pathStart) || "/") + (pairs.length > 0 ? `?${pairs.join("&")}` : ""),
      headers: { "content-type": type, ...request.headers },
      body,
    },
    bodyBytes: bytes,
  };
}

interface EncodedBody {
  readonly body: Uint8Array | Readable | null;
  readonly type?: string;
  readonly bytes: number;
}

function encodeBody(body: HttpBody | undefined): EncodedBody {
  if (!body) return { body: null, bytes: 0 };
  if ("bytes" in body) {
    return { body: body.bytes, type: "application/octet-stream", bytes: body.bytes.length };
  }
  if ("json" in body) {
    const json = Buffer.from(JSON.stringify(body.json));
    return {
      body: body.chunked ? Readable.from([json]) : json,
      type: "application/json",
      bytes: json.length,
    };
  }
  return encodeForm(body.form);
}

/** `FormData` would copy each file twice, and undici takes only its own, which is slow to load. */
function encodeForm(form: Readonly<Record<string, string | Uint8Array>>): EncodedBody {
  const boundary = randomUUID();
  const parts = Object.entries(form).flatMap(([name, value]) => {
    const file = typeof value === "string" ? "" : '; filename="file"';
    const disposition = `form-data; name=${JSON.stringify(name)}${file}`;
    return [`--${boundary}\r\nContent-Disposition: ${disposition}\r\n\r\n`, value, "\r\n"];
  });
  return {
    body: Readable.from([...parts, `--${boundary}--\r\n`]),
    type: `multipart/form-data; boundary=${boundary}`,
    bytes: parts.reduce((sum, { length }) => sum + length, 0),
  };
}
