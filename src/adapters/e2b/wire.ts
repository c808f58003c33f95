// The parts of E2B's replies that are read.
import * as z from "zod";

/** It becomes part of a host name. */
export const SANDBOX_ID = /^[a-z0-9]+$/;

const time = z.iso.datetime({ offset: true });
const list = z.array(z.string()).nullish();

const started = z.object({
  sandboxID: z.string().regex(SANDBOX_ID),
  envdVersion: z.string(),
  envdAccessToken: z.string().nullish(),
  trafficAccessToken: z.string().nullish(),
  domain: z
    .string()
    .regex(/^[a-z0-9.-]*$/i)
    .nullish(),
});

/** A list's items have no tokens, `domain`, `network` or `lifecycle`. */
const sandbox = started.extend({
  state: z.string(),
  pauseMode: z.string().nullish(),
  startedAt: time,
  endAt: time,
  metadata: z.record(z.string(), z.string()).nullish(),
  network: z.object({ allowOut: list, denyOut: list }).nullish(),
  lifecycle: z.object({ onTimeout: z.string() }).nullish(),
  volumeMounts: z.array(z.object({ name: z.string(), path: z.string() })).nullish(),
});

const snapshot = z.object({ snapshotID: z.string().min(1) });
const volume = z.object({ volumeID: z.string().min(1), name: z.string() });

export const replies = {
  started,
  sandbox,
  sandboxes: z.array(sandbox),
  snapshot,
  snapshots: z.array(snapshot),
  volume,
  volumes: z.array(volume),
  error: z.object({ message: z.string(), error_code: z.string().nullish() }),
  /** One frame of a process's stream. */
  event: z.object({
    event: z
      .object({
        start: z.object({ pid: z.int() }).optional(),
        data: z.object({ stdout: z.string().optional() }).optional(),
      })
      .optional(),
    error: z.object({ code: z.string(), message: z.string().default("") }).optional(),
  }),
};

export type WireStarted = z.output<typeof started>;
export type WireSandbox = z.output<typeof sandbox>;
export type WireVolume = z.output<typeof volume>;
