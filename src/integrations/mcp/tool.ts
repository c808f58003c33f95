// What the tools share.
import type { CallToolResult, ServerContext } from "@modelcontextprotocol/server";
import * as z from "zod";
import { failure } from "./replies.js";

export const sandbox = z.string().describe("The id that create_sandbox gave.");

export const command = z.string().describe("One or more lines of shell.");
export const place = {
  cwd: z.string().optional().describe("Where to run it. Default: the home directory."),
  env: z.record(z.string(), z.string()).optional().describe("Variables for this command."),
};

export const READS = { readOnlyHint: true, openWorldHint: false };
export const DESTROYS = { destructiveHint: true, idempotentHint: true, openWorldHint: false };

/** A failure becomes a result, which the model can read and act on. */
export function handler<Input>(
  work: (input: Input, signal: AbortSignal) => Promise<CallToolResult>,
): (input: Input, context: ServerContext) => Promise<CallToolResult> {
  return (input, { mcpReq }) => work(input, mcpReq.signal).catch(failure);
}
