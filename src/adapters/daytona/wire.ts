// Daytona's replies, as far as the adapter reads them. Unknown members and states pass.
import * as z from "zod";
import { endpointSchema } from "../../adapter.js";

const id = z.string().min(1);
const text = z.string().nullish();
const amount = z.number().nullish();

export const SEALED_PREFIX = "BEACHSIDE_SEALED_";

/** Only the sealed pieces, in order. Other values go no further than the reply. */
const sealedEnv = z.record(z.string(), z.unknown()).transform((env) => {
  const pieces: string[] = [];
  while (SEALED_PREFIX + pieces.length in env)
    pieces.push(String(env[SEALED_PREFIX + pieces.length]));
  return pieces;
});

const sandbox = z.object({
  id,
  organizationId: text,
  target: text,
  state: text,
  desiredState: text,
  errorReason: text,
  recoverable: z.boolean().nullish(),
  sandboxClass: text,
  labels: z.record(z.string(), z.string()).nullish(),
  env: sealedEnv.nullish(),
  public: z.boolean().nullish(),
  volumes: z.array(z.object({ volumeId: id, mountPath: z.string(), subpath: text })).nullish(),
  createdAt: text,
  autoDestroyAt: text,
  autoStopInterval: amount,
  autoPauseInterval: amount,
  autoDeleteInterval: amount,
  toolboxProxyUrl: text,
});

/** As much of a sandbox as tells how a transition ended. */
const change = z.object({ id, name: text, state: text, desiredState: text, errorReason: text });

const snapshot = z.object({
  id,
  name: z.string(),
  organizationId: text,
  general: z.boolean(),
  state: z.string(),
  errorReason: text,
  imageName: text,
  buildInfo: z.object({}).nullish(),
  sourceSandboxId: text,
  sandboxClass: text,
  regionIds: z.array(z.string()).nullish(),
  cpu: z.number(),
  mem: z.number(),
  createdAt: text,
});

const volume = z.object({
  id,
  name: z.string(),
  state: z.string(),
  errorReason: text,
  createdAt: text,
});

const warmPool = z.object({ id, snapshot: z.string() });

export const replies = {
  key: z.object({ organizationId: text }),
  regions: z.array(z.object({ id, name: text })),
  organization: z.object({ sandboxLimitedNetworkEgress: z.boolean().nullish() }),
  sandbox,
  change,
  event: z.tuple([z.string(), z.object({ sandbox: change })]),
  sandboxes: z.object({ items: z.array(sandbox), nextCursor: text }),
  preview: z.object({ url: z.url(), token: id }),
  snapshot,
  snapshots: z.object({ items: z.array(snapshot), totalPages: z.number() }),
  address: z.object({ url: z.url() }),
  storage: z.object({
    storageUrl: z
      .string()
      .transform((url) => (url.includes("://") ? url : `https://${url}`))
      .pipe(endpointSchema),
    bucket: id,
    region: z.string().catch("us-east-1"),
    accessKey: id,
    secret: id,
    sessionToken: id,
    organizationId: id,
  }),
  warmPools: z.array(warmPool),
  volume,
  volumes: z.array(volume),
  command: z.object({ result: z.string() }),
  /** A bulk upload has `errors` in place of the rest. */
  error: z.object({
    message: z.string().optional().catch(undefined),
    code: z.string().optional().catch(undefined),
    errors: z.array(z.string()).optional().catch(undefined),
  }),
};

export type WireSandbox = z.output<typeof sandbox>;
export type WireChange = z.output<typeof change>;
export type WireSnapshot = z.output<typeof snapshot>;
export type WireVolume = z.output<typeof volume>;
export type WireWarmPool = z.output<typeof warmPool>;
