import type { ActorKind } from "../../src/contract/states.js";
import { forkStory } from "./fan-out/fork.js";
import { keyedSnapshotStory } from "./fan-out/keyed-snapshot.js";
import { mapStory } from "./fan-out/map.js";
import { poolStory } from "./fan-out/pool.js";
import { operationStory } from "./operation/index.js";
import { processStory } from "./process.js";
import { resourceStory } from "./resource.js";
import type { Story } from "./story.js";

const BY_KIND: Record<ActorKind, Story> = {
  sandbox: resourceStory("sandbox"),
  snapshot: resourceStory("snapshot"),
  volume: resourceStory("volume"),
  image: resourceStory("image"),
  process: processStory,
  operation: operationStory,
  pool: poolStory,
  map: mapStory,
  fork: forkStory,
  "keyed-snapshot": keyedSnapshotStory,
};

export const STORIES = Object.entries(BY_KIND) as [ActorKind, Story][];
