import * as z from "zod";
import { randomSubmission, submissionFor } from "../../actors/identity.js";
import type { Runtime } from "../../actors/runtime.js";
import { parse } from "../../contract/parse.js";
import { BUILDER_SECONDS, keyedSnapshot } from "../../fleets/keyed-snapshot.js";
import { optionsOf, signalOptions, type SignalOptions } from "../options.js";
import { orderCreate } from "../sandbox/create.js";
import { createCallFor, type SourceOptions, sourceOptions } from "../sandbox/fan-out.js";
import {
  presentSnapshot,
  Sandbox,
  type SandboxHandle,
  type SnapshotHandle,
} from "../sandbox/handle.js";
import { callback } from "../schemas.js";
import { checkLabels, type SnapshotRequest, snapshotRequest } from "./capture.js";

/** The options of `client.snapshots.getOrCreate()`. `from` and `input` are for the sandbox it builds in. */
export interface SnapshotBuildOptions extends SourceOptions, SnapshotRequest, SignalOptions {}

/** Sets up the sandbox that a snapshot is then taken of. */
export type SnapshotBuild = (box: SandboxHandle) => unknown;

const buildOptions = signalOptions.extend({ ...sourceOptions, ...snapshotRequest.shape });
/** Each caller runs this keyed command with arguments of its own, so all but the first get `CONFLICT`. */
const CLAIM = { idempotencyKey: "beachside.build" };

export async function getOrCreateSnapshot(
  runtime: Runtime,
  givenKey: unknown,
  build: SnapshotBuild,
  options: unknown,
): Promise<SnapshotHandle> {
  const text = parse(z.string(), givenKey, "key");
  const { signal, from, input, ...request } = optionsOf(runtime, buildOptions, options);
  checkLabels(runtime, request.labels);
  parse(callback(), build, "build");
  const key = { purpose: "snapshot", text: `snapshot:${text}` };
  const source = { from, input: { ...input, lifecycle: { lifetimeSeconds: BUILDER_SECONDS } } };
  const snapshot = await keyedSnapshot(runtime, {
    submission: submissionFor(runtime.origin.scope, "snapshot", text),
    request,
    signal,
    orderBuilder: () => orderCreate(runtime, { ...createCallFor(runtime, source), key, signal }),
    claim: (builder) => new Sandbox(builder, false).exec(["true", randomSubmission()], CLAIM),
    build: (builder) => build(new Sandbox(builder, false)),
  });
  return presentSnapshot(snapshot);
}
