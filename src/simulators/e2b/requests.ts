import type * as z from "zod";
import { describeIssues } from "../../contract/parse.js";
import { type HttpContext, Refusal } from "../kit/http.js";

export function checked<Output>(schema: z.ZodType<Output>, input: unknown): Output {
  const result = schema.safeParse(input);
  if (result.success) return result.data;
  throw new Refusal(400, `validation error: ${describeIssues(result.error)}`);
}

export function jsonIn<Output>(text: string, schema: z.ZodType<Output>): Output {
  try {
    return checked(schema, JSON.parse(text || "{}"));
  } catch (error) {
    throw error instanceof Refusal ? error : new Refusal(400, "The body is not JSON");
  }
}

export async function bodyOf<Output>(c: HttpContext, schema: z.ZodType<Output>): Promise<Output> {
  return jsonIn(await c.req.text(), schema);
}

/** The error format of both the platform and envd's plain routes. */
export function errorReply({ status, message, code, retryAfterSeconds }: Refusal): Response {
  const headers = new Headers();
  if (retryAfterSeconds !== undefined) {
    const seconds = String(Math.ceil(retryAfterSeconds));
    for (const name of ["retry-after", "ratelimit-reset"]) headers.set(name, seconds);
    headers.set("ratelimit-remaining", "0");
  }
  return Response.json({ code: status, message, error_code: code }, { status, headers });
}
