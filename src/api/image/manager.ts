import * as z from "zod";
import { Operation as OperationActor } from "../../actors/operation.js";
import { planMake } from "../../actors/operations/stored.js";
import { type StoredActor, storedPort } from "../../actors/stored.js";
import { parse } from "../../contract/parse.js";
import type { ImageReference } from "../../contract/references.js";
import type { ImageInfo } from "../../contract/reports.js";
import { imageSourceSchema, resourcesSchema } from "../../contract/settings.js";
import type { ImageSource, PreparedImage, Resources } from "../../contract/values.js";
import type { Context } from "../context.js";
import { type Begun, begun, freshSubmission, type Presenter } from "../operation/begun.js";
import type { OperationHandle } from "../operation/handle.js";
import type { WaitOptions } from "../options.js";
import { waitOptions } from "../schemas.js";
import type { View } from "../stateful.js";
import { Stored } from "../stored/handle.js";
import { type StoredManager, storedManager } from "../stored/manager.js";

class BuiltImage extends Stored<"image", ImageInfo> {}

/** An image that the provider keeps. */
export interface ImageHandle extends View<BuiltImage> {}

/** What image to build. */
export interface ImageBuildInput {
  source: ImageSource;
  resources?: Resources | undefined;
}

/** A built image, ready to create sandboxes from. */
export interface ImageBuildResult {
  /** Pass it to `Image.prepared()`. */
  readonly prepared: PreparedImage;
  readonly reference: ImageReference;
  /** What the build left at the provider. Destroying a sandbox never deletes it. */
  readonly retainedResources: readonly ImageReference[];
}

/** `client.images`. */
export interface ImageManager extends StoredManager<"image", ImageHandle, ImageInfo> {
  /** Builds an image from an OCI source and waits for it. It stays until you delete it. */
  build(input: ImageBuildInput, options?: WaitOptions): Promise<ImageBuildResult>;
  /** Sends the build without waiting for it. */
  submitBuild(
    input: ImageBuildInput,
    options?: WaitOptions,
  ): Promise<OperationHandle<ImageBuildResult, "image.build">>;
}

const buildInput = z.strictObject({
  source: imageSourceSchema.refine(
    ({ kind }) => kind === "oci",
    "expected Image.oci(reference); a prepared image needs no build",
  ),
  resources: resourcesSchema.optional(),
});

export const presentBuild: Presenter<StoredActor<"image">, ImageBuildResult> = (
  _,
  { id, reference },
) => ({ prepared: { id, reference }, reference, retainedResources: [reference] });

export async function beginBuild(
  context: Context,
  input: unknown,
  options: unknown,
  { submission, ...as } = freshSubmission(),
): Promise<Begun<"image.build", ImageBuildResult>> {
  const { runtime } = context;
  const wait = context.options(waitOptions, options);
  const { source, resources } = parse(buildInput, input, "image build input");
  const request = { submission, source: source.value, resources };
  storedPort(runtime, "image");
  const plan = planMake(runtime, "image", submission, {}, async (call) =>
    runtime.session.images?.build(request, call),
  );
  const operation = new OperationActor(runtime, plan, as).begin();
  return begun(context, "image.build", operation, wait, presentBuild);
}

export function imageManager(context: Context): ImageManager {
  return {
    ...storedManager(context, "image", (actor) => new BuiltImage(context, actor)),
    build: async (input, options) => (await beginBuild(context, input, options)).completed(),
    submitBuild: async (input, options) => (await beginBuild(context, input, options)).submitted(),
  };
}
