// What the tools share.
import type { CallToolResult, ServerContext } from "@modelcontextprotocol/server";
import * as z from "zod";
import { failure } from "./replies.js";

export const sandbox = z.string().describe("The id that create_sandbox gave.");

export const READS = { readOnlyHint: true, openWorldHint: false };
export const DESTROYS = { destructiveHint: true, idempotentHint: true, openWorldHint: false };

/** A failure becomes a result, which the model can read and act on. */
export function handler<Input>(
  work: (input: Input, signal: AbortSignal) => Promise<CallToolResult>,
): (input: Input, context: ServerContext) => Promise<CallToolResult> {
  return (input, { mcpReq }) => work(input, mcpReq.signal).catch(failure);
}
