/** Label keys with this prefix are Beachside's and its adapters'. Callers neither set nor see them. */
export const RESERVED_PREFIX = "beachside.";

/** The labels Beachside puts on each sandbox, where the provider keeps labels. */
export const Label = {
  /** Always `1`, because lists can filter on a value but not on a key. */
  managed: "beachside.managed",
  /** The create's submission. */
  submission: "beachside.submission",
  /** A digest of a keyed create's input, or `-`. */
  input: "beachside.input",
  /** The image that was built for this sandbox and outlives it, or `-`. */
  image: "beachside.image",
  /** The last capture that stopped it and restarted it. */
  restarted: "beachside.restarted",
  /** `1` if it was made with an `onCreate`, which must have finished before anyone gets it. */
  gated: "beachside.gated",
  /** `1` if it was made for a pool, a map or a build, whose death would leave it suspended. */
  grouped: "beachside.grouped",
  /** Which of those it was made for. */
  group: "beachside.group",
} as const;
