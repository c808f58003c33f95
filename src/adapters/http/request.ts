import { Readable } from "node:stream";
import type * as Undici from "undici/index.js";

type QueryValue = string | number | boolean;

export type HttpBody =
  /** `chunked` leaves its length undeclared. */
  | { readonly json: unknown; readonly chunked?: boolean }
  | { readonly bytes: Uint8Array }
  /** Streamed as `multipart/form-data`, in order. Bytes become a file part. */
  | { readonly form: Readonly<Record<string, string | Uint8Array>> };

export interface HttpRequest {
  /** Names it in errors, such as `Daytona's POST /sandbox`. Addresses can hold secrets; this cannot. */
  readonly what: string;
  readonly method: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  /** Absolute, with no query. Build its path with {@link path}. */
  readonly url: string;
  /** An undefined value is left out, and a list repeats its key. */
  readonly query?: Readonly<Record<string, QueryValue | readonly string[] | undefined>> | undefined;
  readonly headers?: Readonly<Record<string, string>> | undefined;
  readonly body?: HttpBody | undefined;
  /** How long the server may rightly stay silent, on top of the call's `requestSeconds`. */
  readonly holdSeconds?: number | undefined;
  /** A longer reply is dropped unread. Default 16 MiB. */
  readonly maxBytes?: number | undefined;
}

/** A template tag that keeps each value one path segment, whatever it holds. */
export function path(parts: TemplateStringsArray, ...values: readonly QueryValue[]): string {
  // Through UTF-8, because `encodeURIComponent` throws on half a surrogate pair.
  const segments = values.map((value) => encodeURIComponent(Buffer.from(`${value}`).toString()));
  return String.raw(parts, ...segments);
}

export interface Encoded {
  readonly options: Undici.Dispatcher.DispatchOptions & { readonly origin: string };
  readonly bodyBytes: number;
}

export async function encode(request: HttpRequest): Promise<Encoded> {
  const { method, url, query = {} } = request;
  // Cut by hand: `URL` would resolve a segment such as `..`, and so change the route.
  const pathStart = `${url}/`.indexOf("/", url.indexOf("//") + 2);
  const pairs = Object.entries(query).flatMap(([name, value]) =>
    [value ?? []].flat().map((one) => path`${name}=${one}`),
  );
  const { body, type, bytes } = await encodeBody(request.body);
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

async function encodeBody(
  body: HttpBody | undefined,
): Promise<{ body: Uint8Array | Readable | Undici.FormData | null; type?: string; bytes: number }> {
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
  // undici sends the global `FormData` as text.
  const { FormData } = await import("undici/index.js");
  const form = new FormData();
  let bytes = 0;
  for (const [name, value] of Object.entries(body.form)) {
    if (typeof value === "string") form.append(name, value);
    // Named, because on Bun a blob otherwise goes without the file name that marks it as a file.
    else form.append(name, new Blob([value]), "file");
    bytes += value.length;
  }
  return { body: form, bytes };
}
