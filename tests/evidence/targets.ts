import type { CloudName } from "../support/providers.js";

/** A provider, with the settings that choose one of its kinds of sandbox. */
export interface Target {
  readonly name: string;
  readonly cloud: CloudName;
  readonly config: Record<string, unknown>;
}

export const TARGETS: readonly Target[] = [
  { name: "Daytona container", cloud: "daytona", config: {} },
  { name: "Daytona VM", cloud: "daytona", config: { image: "daytona-vm-small" } },
  { name: "Boat", cloud: "boat", config: {} },
  { name: "boxd", cloud: "boxd", config: {} },
  { name: "E2B", cloud: "e2b", config: {} },
];

/** `npm run evidence` tries every case. Otherwise a seeded sample is tried. */
export const IS_FULL_RUN = process.env.EVIDENCE === "all";
export const SEED = Number(process.env.SEED ?? 1);
