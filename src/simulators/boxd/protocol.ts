// The service definition comes from the SDK itself, so the simulator cannot drift from its wire.
import { createRequire } from "node:module";
import { pathToFileURL } from "node:url";
import type * as Definitions from "@boxd-sh/sdk/definitions";
import type * as Grpc from "@grpc/grpc-js";
import { importPeer } from "../../contract/peers.js";

export type Methods = typeof Definitions.BoxdApiDefinition.methods;
export type RequestOf<Name extends keyof Methods> = ReturnType<
  Methods[Name]["requestType"]["decode"]
>;
export type ReplyOf<Name extends keyof Methods> = Definitions.DeepPartial<
  ReturnType<Methods[Name]["responseType"]["decode"]>
>;

export interface Protocol {
  readonly grpc: typeof Grpc;
  readonly service: typeof Definitions.BoxdApiDefinition;
}

export function loadProtocol(): Promise<Protocol> {
  return importPeer("@boxd-sh/sdk@0.3.7", async () => {
    const entry = createRequire(import.meta.url).resolve("@boxd-sh/sdk");
    // The SDK's export map hides this file, and grpc-js is its dependency rather than ours.
    const definitions = new URL("_generated/definitions.js", pathToFileURL(entry)).href;
    const { BoxdApiDefinition } = (await import(definitions)) as typeof Definitions;
    const grpc = createRequire(entry)("@grpc/grpc-js") as typeof Grpc;
    return { grpc, service: BoxdApiDefinition };
  });
}

export const Code = {
  OK: 0,
  CANCELLED: 1,
  UNKNOWN: 2,
  INVALID_ARGUMENT: 3,
  DEADLINE_EXCEEDED: 4,
  NOT_FOUND: 5,
  ALREADY_EXISTS: 6,
  PERMISSION_DENIED: 7,
  RESOURCE_EXHAUSTED: 8,
  FAILED_PRECONDITION: 9,
  UNIMPLEMENTED: 12,
  INTERNAL: 13,
  UNAVAILABLE: 14,
  UNAUTHENTICATED: 16,
} as const;

/** Throw it from a handler to end the call with a status other than OK. */
export class Status extends Error {
  readonly code: number;
  /** Sent as the `x-boxd-error-reason` trailer. */
  readonly reason: string | undefined;

  constructor(code: keyof typeof Code, message: string, reason?: string) {
    super(message);
    this.code = Code[code];
    this.reason = reason;
  }
}
