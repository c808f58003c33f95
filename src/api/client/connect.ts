import * as z from "zod";
import { Caller } from "../../actors/caller.js";
import { Runtime } from "../../actors/runtime.js";
import type { ActorInspector } from "../../contract/actor.js";
import type { AdapterDefinition, BoundAdapter } from "../../contract/adapter.js";
import type { Call } from "../../contract/call.js";
import { type ProviderClock, realClock } from "../../contract/clock.js";
import type { Tracer } from "../../contract/events.js";
import { parse } from "../../contract/parse.js";
import {
  originSchema,
  type RecoveryReference,
  REFERENCE_VERSION,
} from "../../contract/references.js";
import type { AdapterSession } from "../../contract/session.js";
import { storagePolicySchema } from "../../contract/settings.js";
import type { StoragePolicy } from "../../contract/values.js";
import { signalOptions } from "../options.js";
import { callback, seconds } from "../schemas.js";
import { type BeachsideClient, Client } from "./client.js";

/** The client's own settings, which are the same for every provider. */
export interface ConnectOptions {
  /** Aborts connecting. It has no effect on the client afterwards. */
  signal?: AbortSignal | undefined;
  /** Awaited before each mutation is sent, and as it progresses. Save the reference to survive a crash. */
  onReference?: ((reference: RecoveryReference) => unknown) | undefined;
  /** How long to ride out an outage, and to look for evidence after a lost reply. Default 30; 0 rejects at once. */
  reconcileSeconds?: number | undefined;
  /** How long a transition may take. Default 300, and 1,800 for captures and image builds. */
  waitSeconds?: number | undefined;
  /**
   * How long a request may go unanswered. Default 60. If set, it also caps how long a command's
   * request is held open.
   */
  requestSeconds?: number | undefined;
  /**
   * Resend a mutation after a temporary refusal that proves it had no effect, such as a rate limit.
   */
  retryRefusals?: boolean | undefined;
  /** Creates and restores beyond these wait their turn. */
  limits?:
    | { concurrentCreates?: number | undefined; createsPerMinute?: number | undefined }
    | undefined;
  /** The default `storage` policy of `destroy()` and `await using`. */
  cleanup?: { storage?: StoragePolicy | undefined } | undefined;
  /** An XState inspector. It gets the events of all this client's charts, with read-only actors. */
  inspect?: ActorInspector | undefined;
  /** An OpenTelemetry tracer. Each operation gets a span, with transitions as its events. */
  tracer?: Tracer | undefined;
}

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
  clock: z.custom<ProviderClock>(hasMethod("after")).default(realClock),
  onReference: callback<NonNullable<ConnectOptions["onReference"]>>().optional(),
  reconcileSeconds: seconds.or(z.literal(0)).default(30),
  waitSeconds: seconds.optional(),
  requestSeconds: seconds.optional(),
  retryRefusals: z.boolean().default(false),
  limits: z.strictObject({ concurrentCreates: count, createsPerMinute: count }).default({}),
  cleanup: z.strictObject({ storage: storagePolicySchema.optional() }).default({}),
  inspect: z
    .custom<ActorInspector>(
      (given) => typeof given === "function" || hasMethod("next")(given),
      "expected an XState inspector: a function, or an observer",
    )
    .optional(),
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
): Promise<BeachsideClient>;
/** Checks the settings, verifies the credentials with the provider, and gives a client. */
function connect<Credentials extends z.ZodType, Config extends z.ZodType>(
  setup: AdapterSetup<Credentials, Config>,
): Promise<BeachsideClient>;
async function connect(setup: BoundAdapter, options?: ConnectOptions): Promise<Client> {
  const {
    adapter,
    credentials: keys,
    config: written,
    signal,
    reconcileSeconds,
    ...given
  } = parse(setupSchema, { ...setup, ...options }, "connect options");
  const { waitSeconds, requestSeconds, cleanup } = given;
  const credentials = parse(adapter.credentials, keys, `${adapter.name} credentials`);
  const config = parse(adapter.config, written, `${adapter.name} config`);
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

  const open = async (call: Call): Promise<AdapterSession> => {
    const opened = await adapter.connect({ credentials, config }, call);
    // If the caller has given up, nobody else will close this session.
    if (call.signal.aborted) await opened.close?.();
    return opened;
  };
  const session = await caller.read(open, { signal, patienceSeconds: 0 });
  const identity = {
    version: REFERENCE_VERSION,
    provider: adapter.name,
    apiGeneration: adapter.apiGeneration,
    scope: session.scope,
  };
  const origin = parse(originSchema, identity, `${adapter.name} session`);
  // Every reference shares this object.
  Object.freeze(origin.scope);

  const settings = {
    ...given,
    storage: cleanup.storage ?? session.defaults.storage,
    captureSeconds: waitSeconds ?? 1800,
    holdSeconds: requestSeconds ?? Infinity,
  };
  const declares = { ...adapter.declares, ...session.declares };
  return new Client(new Runtime(caller, session, declares, origin, settings));
}

/** The entry point: `await Beachside.connect(local())`. */
export const Beachside = {
  /** Checks the settings, verifies the credentials with the provider, and gives a client. */
  connect,
};
