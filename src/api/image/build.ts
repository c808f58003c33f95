// Checks the input of a build and starts it.
import * as z from "zod";
import { submissionFor } from "../../actors/identity.js";
import { Operation as OperationActor } from "../../actors/operation.js";
import { clearFailedBuild, planBuild } from "../../actors/operations/build.js";
import { type StoredActor, storedPort } from "../../actors/stored.js";
import { parse } from "../../contract/parse.js";
import type { ImageReference } from "../../contract/references.js";
import type { Dockerfile } from "../../contract/session.js";
import { resourcesSchema } from "../../contract/settings.js";
import type {
  DockerfileSource,
  ImageSource,
  PreparedImage,
  Resources,
} from "../../contract/values.js";
import type { Submission } from "../../actors/plan.js";
import type { Context } from "../context.js";
import { type Begun, begun, freshSubmission, type Presenter } from "../operation/begun.js";
import type { WaitOptions } from "../options.js";
import { callback, waitOptions } from "../schemas.js";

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

export const presentBuild: Presenter<StoredActor<"image">, ImageBuildResult> = (
  _,
  { id, reference },
) => ({ prepared: { id, reference }, reference, retainedResources: [reference] });

async function load(
  { runtime }: Context,
  source: DockerfileSource,
  signal: AbortSignal | undefined,
): Promise<Dockerfile> {
  runtime.require(runtime.declares.images?.dockerfiles, "building from a Dockerfile");
  const { readDockerfile } = await import("../../transfers/build/context.js");
  return runtime.caller.scoped(signal, (reading) => readDockerfile(source, reading));
}

export async function beginBuild(
  context: Context,
  input: unknown,
  options: unknown,
  prepared?: Submission,
): Promise<Begun<"image.build", ImageBuildResult>> {
  const { runtime } = context;
  const { onOutput, ...wait } = context.options(buildOptions, options);
  const { source, resources } = parse(buildInput, input, "image build input");
  storedPort(runtime, "image");
  const dockerfile =
    source.kind === "dockerfile" ? await load(context, source, wait.signal) : undefined;
  let { submission, ...as } = prepared ?? freshSubmission();
  if (dockerfile && !prepared) {
    // Equal builds share a submission, and so one image, from whichever process they come.
    const key = [dockerfile.digest, resources?.vcpus, resources?.memoryMiB].join();
    submission = submissionFor(runtime.origin.scope, "build", key);
    await clearFailedBuild(runtime, submission, wait.signal);
  }
  const request = { submission, source: source.value, dockerfile, resources };
  const plan = planBuild(
    runtime,
    request,
    onOutput && ((text) => onOutput({ stream: "stdout", text })),
  );
  const operation = new OperationActor(runtime, plan, as).begin();
  return begun(context, "image.build", operation, wait, presentBuild);
}
