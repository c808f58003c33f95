import type { Runtime } from "../../actors/runtime.js";
import type { ImageInfo } from "../../contract/reports.js";
import { completed, submitted } from "../operation/begun.js";
import type { OperationHandle } from "../operation/handle.js";
import type { View } from "../stateful.js";
import { Stored } from "../stored/handle.js";
import { type StoredManager, storedManager } from "../stored/manager.js";
import {
  beginBuild,
  type BuildOptions,
  type ImageBuildInput,
  type ImageBuildResult,
  presentBuild,
} from "./build.js";

class BuiltImage extends Stored<"image", ImageInfo> {}

/** An image that the provider keeps. */
export interface ImageHandle extends View<BuiltImage> {}

/** `client.images`. */
export interface ImageManager extends StoredManager<"image", ImageHandle, ImageInfo> {
  /** Builds an image and waits for it. It stays until you delete it, and an equal Dockerfile build reuses it. */
  build(input: ImageBuildInput, options?: BuildOptions): Promise<ImageBuildResult>;
  /** Sends the build without waiting for it. */
  submitBuild(
    input: ImageBuildInput,
    options?: BuildOptions,
  ): Promise<OperationHandle<ImageBuildResult, "image.build">>;
}

export function imageManager(runtime: Runtime): ImageManager {
  return {
    ...storedManager(runtime, "image", (actor) => new BuiltImage(actor)),
    build: (input, options) => completed(beginBuild(runtime, input, options), presentBuild),
    submitBuild: (input, options) => submitted(beginBuild(runtime, input, options), presentBuild),
  };
}
