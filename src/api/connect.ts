import * as z from "zod";
import { Caller } from "../actors/caller.js";
import { Runtime } from "../actors/runtime.js";
import type { AdapterDefinition, BoundAdapter } from "../contract/adapter.js";
import type { Tracer } from "../contract/events.js";
import { parse } from "../contract/parse.js";
import { originSchema, REFERENCE_VERSION } from "../contract/references.js";
import type { AdapterSession } from "../contract/session.js";
import { storagePolicySchema } from "../contract/settings.js";
import { type BeachsideClient, Client } from "./client.js";
import { Context } from "./context.js";
import { createHandles } from "./handles.js";
import type { ConnectOptions } from "./options.js";
import { callback, seconds, signalOptions } from "./schemas.js";

/** An adapter's definition with credentials and config that fit it, and the client's own options. */
export interface AdapterSetup<
  Credentials extends z.ZodType = z.ZodType,
  Config extends z.ZodType = z.ZodType,
> extends ConnectOptions {
  adapter: AdapterDefinition<Credentials, Config>;
  credentials?: NoInfer<z.input<Credentials>>;
  config?: NoInfer<z.input<Config>>;
}

const hasMethod =
  (name: string) =>
  (value: unknown): boolean =>
    typeof (value as Record<string, unknown> | undefined)?.[name] === "function";

const count = z.int().positive().optional();
const setupSchema = signalOptions.extend({
  adapter: z.custom<AdapterDefinition>(
    hasMethod("connect"),
    "expected an adapter; pass a factory's result, such as local(), or { adapter, credentials, config }",
  ),
  credentials: z.unknown().default({}),
  config: z.unknown().default({}),
  onReference: callback<NonNullable<ConnectOptions["onReference"]>>().optional(),
  reconcileSeconds: seconds.or(z.literal(0)).default(30),
  waitSeconds: seconds.optional(),
  requestSeconds: seconds.optional(),
  retryRefusals: z.boolean().default(false),
  limits: z.strictObject({ concurrentCreates: count, createsPerMinute: count }).default({}),
  cleanup: z.strictObject({ storage: storagePolicySchema.optional() }).default({}),
  tracer: z.custom<Tracer>(hasMethod("startSpan"), "expected an OpenTelemetry tracer").optional(),
});

function stringsIn(value: unknown): string[] {
  if (typeof value === "string") return [value];
  return typeof value === "object" && value !== null ? Object.values(value).flatMap(stringsIn) : [];
}

/** Connects with what a provider's factory returned, such as `local()` or `daytona({ … })`. */
function connect(
  provider: BoundAdapter,
  options: ConnectOptions | undefined,
): Promise<BeachsideClient<true>>;
/** Checks the settings, verifies the credentials with the provider, and gives a client. */
function connect<Credentials extends z.ZodType, Config extends z.ZodType>(
  setup: AdapterSetup<Credentials, Config>,
): Promise<BeachsideClient<true>>;
async function connect(setup: BoundAdapter, options?: ConnectOptions): Promise<Client> {
  const { adapter, signal, reconcileSeconds, waitSeconds, requestSeconds, cleanup, ...given } =
    parse(setupSchema, { ...setup, ...options }, "connect options");
  const credentials = parse(adapter.credentials, given.credentials, `${adapter.name} credentials`);
  const config = parse(adapter.config, given.config, `${adapter.name} config`);
  const budget = waitSeconds ?? 300;
  const caller = new Caller(
    {
      reconcileSeconds,
      waitSeconds: budget,
      requestSeconds: requestSeconds ?? 60,
      rateLimitSeconds: given.retryRefusals ? budget : 0,
    },
    stringsIn(credentials),
  );

  const open = async (
    call: Parameters<AdapterDefinition["connect"]>[1],
  ): Promise<AdapterSession> => {
    const opened = await adapter.connect({ credentials, config }, call);
    // Nobody is left to close a session that comes after the caller gave up.
    if (call.signal.aborted) await opened.close?.();
    return opened;
  };
  const session = await caller.read(open, { signal });
  const identity = {
    version: REFERENCE_VERSION,
    provider: adapter.name,
    apiGeneration: adapter.apiGeneration,
    scope: session.scope,
  };
  const origin = parse(originSchema, identity, `${adapter.name} session`);
  // Every reference shares this object.
  Object.freeze(origin.scope);

  const { limits, retryRefusals, onReference, tracer } = given;
  const settings = {
    limits,
    retryRefusals,
    onReference,
    tracer,
    captureSeconds: waitSeconds ?? 1800,
    holdSeconds: requestSeconds ?? Infinity,
  };
  const runtime = new Runtime(
    caller,
    session,
    { ...adapter.declares, ...session.declares },
    origin,
    settings,
  );
  const storage = cleanup.storage ?? session.defaults.storage ?? "require-durable";
  return new Client(new Context(runtime, storage, createHandles));
}

/** The way in: `await Beachside.connect(local())`. */
export const Beachside = {
  /** Checks the settings, verifies the credentials with the provider, and gives a client. */
  connect,
};
