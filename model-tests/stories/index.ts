import type { ActorKind } from "../../src/contract/states.js";
import { operationStory } from "./operation/index.js";
import { processStory } from "./process.js";
import { resourceStory } from "./resource.js";
import type { Story } from "./story.js";

export const STORIES = Object.entries({
  sandbox: resourceStory("sandbox"),
  snapshot: resourceStory("snapshot"),
  volume: resourceStory("volume"),
  image: resourceStory("image"),
  process: processStory,
  operation: operationStory,
}) as [ActorKind, Story][];
