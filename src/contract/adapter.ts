import type * as z from "zod";
import type { Call } from "./call.js";
import type { ProviderClock } from "./clock.js";
import type { Declaration } from "./declaration.js";
import { parse } from "./parse.js";
import type { AdapterSession } from "./session.js";

/** What an adapter's author writes. See {@link defineAdapter}. */
export interface AdapterSpec<Credentials extends z.ZodType, Config extends z.ZodType, Policy> {
  /** Lower case, such as `acme`. Saved in references, so it never changes. */
  readonly name: string;
  /** Changes only when the provider's ids stop meaning the same, such as `v1` to `v2`. */
  readonly apiGeneration: string;
  readonly declares: Declaration;
  /** Every string in here is kept out of errors. */
  readonly credentials: Credentials;
  readonly config: Config;
  /** Verifies the credentials and the scope. Allocates nothing. */
  connect(
    setup: { credentials: z.output<Credentials>; config: z.output<Config>; policy: Policy },
    call: Call,
  ): Promise<AdapterSession>;
}

/** Pass it as `adapter` to `Beachside.connect`, with credentials and config that fit its schemas. */
export interface AdapterDefinition<
  Credentials extends z.ZodType = z.ZodType,
  Config extends z.ZodType = z.ZodType,
> extends Omit<AdapterSpec<Credentials, Config, undefined>, "connect"> {
  /** Called by `Beachside.connect`, which first checks the credentials and config. */
  connect(
    setup: { credentials: z.output<Credentials>; config: z.output<Config> },
    call: Call,
  ): Promise<AdapterSession>;
}

/** A definition with settings that belong to the host application rather than to a connection. */
export interface PolicyAdapterDefinition<
  Credentials extends z.ZodType,
  Config extends z.ZodType,
  Policy extends z.ZodType,
> extends AdapterDefinition<Credentials, Config> {
  /** A copy of this definition under another policy, which is validated and cloned at once. */
  withPolicy(policy: z.input<Policy>): PolicyAdapterDefinition<Credentials, Config, Policy>;
}

/** An adapter with its credentials and config: what every provider's factory returns. */
export interface BoundAdapter {
  readonly adapter: AdapterDefinition;
  readonly credentials?: unknown;
  readonly config?: unknown;
  /** Set by a simulator, so that leases follow its clock. */
  readonly clock?: ProviderClock | undefined;
}

/** The schema of an adapter's policy, and the policy that it starts with. */
export interface HostPolicy<Policy extends z.ZodType> {
  readonly schema: Policy;
  readonly default: z.input<Policy>;
}

/** Defines a provider. The actors add retries, polling, queueing and recovery around it. */
export function defineAdapter<
  Credentials extends z.ZodType,
  Config extends z.ZodType,
  Policy extends z.ZodType,
>(
  spec: AdapterSpec<Credentials, Config, z.output<Policy>> & { policy: HostPolicy<Policy> },
): PolicyAdapterDefinition<Credentials, Config, Policy>;
export function defineAdapter<Credentials extends z.ZodType, Config extends z.ZodType>(
  spec: AdapterSpec<Credentials, Config, undefined>,
): AdapterDefinition<Credentials, Config>;
export function defineAdapter({
  policy,
  ...spec
}: AdapterSpec<z.ZodType, z.ZodType, unknown> & {
  policy?: HostPolicy<z.ZodType>;
}): AdapterDefinition {
  const under = (value: unknown): AdapterDefinition => ({
    ...spec,
    connect: (setup, call) => spec.connect({ ...setup, policy: value }, call),
  });
  if (!policy) return under(undefined);

  const withPolicy = (
    input: unknown,
  ): PolicyAdapterDefinition<z.ZodType, z.ZodType, z.ZodType> => ({
    ...under(structuredClone(parse(policy.schema, input, `${spec.name} policy`))),
    withPolicy,
  });
  return withPolicy(policy.default);
}

/** A copy of the credentials whose values neither `console.log` nor `JSON.stringify` shows. */
function concealed(credentials: unknown): unknown {
  const isPlain = credentials instanceof Object && credentials.constructor === Object;
  if (!isPlain) return credentials;
  const hidden = Object.defineProperty({}, "toJSON", { value: () => "[redacted]" });
  for (const [name, value] of Object.entries(credentials as Record<string, unknown>))
    Object.defineProperty(hidden, name, { enumerable: true, get: () => value });
  return hidden;
}

/** Joins a definition to its settings, for a factory to return. Checks nothing and does no IO. */
export function bindAdapter<Credentials extends z.ZodType, Config extends z.ZodType>(
  adapter: AdapterDefinition<Credentials, Config>,
  credentials: z.input<Credentials>,
  config: z.input<Config>,
): BoundAdapter {
  return { adapter, credentials: concealed(credentials), config };
}
