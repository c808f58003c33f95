// Checks the input of a build and starts it.
import * as z from "zod";
import { randomSubmission, submissionFor } from "../../actors/identity.js";
import { Operation } from "../../actors/operation.js";
import { planBuild } from "../../actors/operations/build.js";
import { submitDelete } from "../../actors/operations/stored.js";
import type { Sending } from "../../actors/plan.js";
import type { Runtime } from "../../actors/runtime.js";
import { StoredActor, storedPort } from "../../actors/stored.js";
import { parse } from "../../contract/parse.js";
import type { ImageReference } from "../../contract/references.js";
import { resourcesSchema } from "../../contract/settings.js";
import type {
  DockerfileSource,
  ImageSource,
  PreparedImage,
  Resources,
} from "../../contract/values.js";
import type { Begun } from "../operation/begun.js";
import { optionsOf, waitOptions, type WaitOptions } from "../options.js";
import { callback } from "../schemas.js";

/** What image to build. */
export interface ImageBuildInput {
  source: ImageSource | DockerfileSource;
  resources?: Resources | undefined;
}

/** The options of a build. */
export interface BuildOptions extends WaitOptions {
  /** Gets the build's log as it grows, where the provider keeps one. */
  onOutput?: ((chunk: { stream: "stdout"; text: string }) => unknown) | undefined;
}

/** A built image, ready to create sandboxes from. */
export interface ImageBuildResult {
  /** Pass it to `Image.prepared()`. */
  readonly prepared: PreparedImage;
  readonly reference: ImageReference;
  /** What the build left at the provider. Destroying a sandbox never deletes it. */
  readonly retainedResources: readonly ImageReference[];
}

const path = z.string().min(1);
const buildInput = z.strictObject({
  source: z.discriminatedUnion(
    "kind",
    [
      z.strictObject({ kind: z.literal("oci"), value: z.string().trim().min(1).max(1024) }),
      z.strictObject({ kind: z.literal("dockerfile"), value: path, context: path.optional() }),
    ],
    {
      error:
        "expected Image.oci(reference) or Image.dockerfile(path); a prepared image needs no build",
    },
  ),
  resources: resourcesSchema.optional(),
});
const buildOptions = waitOptions.extend({
  onOutput: callback<NonNullable<BuildOptions["onOutput"]>>().optional(),
});

export function presentBuild({ id, reference }: StoredActor<"image">): ImageBuildResult {
  return { prepared: { id, reference }, reference, retainedResources: [reference] };
}

export async function beginBuild(
  runtime: Runtime,
  input: unknown,
  options: unknown,
  as?: Sending,
): Promise<Begun<StoredActor<"image">>> {
  const { onOutput, signal, pollMs } = optionsOf(runtime, buildOptions, options);
  const { source, resources } = parse(buildInput, input, "image build input");
  storedPort(runtime, "image");
  let submission = as?.submission ?? randomSubmission();
  let dockerfile;
  if (source.kind === "dockerfile") {
    runtime.require(runtime.declares.images?.dockerfiles, "building from a Dockerfile");
    const { readDockerfile } = await import("../../transfers/build/context.js");
    dockerfile = await runtime.caller.scoped(signal, (reading) => readDockerfile(source, reading));
  }
  if (dockerfile && !as) {
    // Equal builds share a submission, and so one image, from whichever process they come.
    const key = [dockerfile.digest, resources?.vcpus, resources?.memoryMiB].join();
    submission = submissionFor(runtime.origin.scope, "build", key);
    // One that failed or has lapsed still holds the name that this one needs.
    const earlier = await StoredActor.find(runtime, "image", submission, { signal });
    if (earlier && ["failed", "unavailable", "deleting"].includes(earlier.state))
      await (await submitDelete(earlier, { signal })).wait({ signal });
  }
  const request = { submission, source: source.value, dockerfile, resources };
  const onLog = onOutput && ((text: string): unknown => onOutput({ stream: "stdout", text }));
  return { operation: Operation.begin(planBuild(runtime, request, onLog), as), signal, pollMs };
}
