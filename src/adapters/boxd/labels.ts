import { type Labels, refused, RESERVED_PREFIX } from "../../adapter.js";

/** Holds a {@link SetUp}. It lives on the machine so that any client can finish a half-made one. */
export const SET_UP_LABEL = `${RESERVED_PREFIX}set-up`;

const ENV = "env:";
const EGRESS = ["blocked", "listed"] as const;
export type Egress = (typeof EGRESS)[number];

export interface SetUp {
  readonly done: boolean;
  /** What the deletion timer is set to. After set-up, it is kept only for a lease. */
  readonly seconds?: number | undefined;
  /** The limit that set-up has yet to apply: no egress, or only the create's allow list. */
  readonly egress?: Egress | undefined;
  /** Unseals the machine's variables, if it has any. */
  readonly envKey?: string | undefined;
}

export function writeSetUp({ done, seconds, egress, envKey }: SetUp): string {
  return [done && "done", seconds, egress, envKey && ENV + envKey].filter(Boolean).join(" ");
}

/** A machine that Beachside did not make has nothing to finish. */
export function readSetUp(labels: Labels): SetUp {
  const words = (labels[SET_UP_LABEL] ?? "done").split(" ");
  const seconds = words.map(Number).find((number) => number > 0);
  return {
    done: words.includes("done"),
    seconds,
    envKey: words.find((word) => word.startsWith(ENV))?.slice(ENV.length),
    egress: EGRESS.find((word) => words.includes(word)),
  };
}

const MOST_LABELS = 64;

export function isLabelKey(key: string): boolean {
  return /^[a-z0-9]([a-z0-9._/-]{0,61}[a-z0-9])?$/.test(key) && !key.startsWith("boxd/");
}

export function checkLabels(labels: Labels): void {
  const keys = Object.keys(labels);
  const invalid = keys.find((key) => !isLabelKey(key));
  if (invalid !== undefined) {
    throw refused(
      "INVALID_ARGUMENT",
      `boxd cannot store the label key ${JSON.stringify(invalid)}. Use a-z, 0-9 and ._/- with a letter or digit at each end, and no "boxd/" prefix.`,
    );
  }
  if (keys.length > MOST_LABELS) {
    const own = keys.filter((key) => key.startsWith(RESERVED_PREFIX)).length;
    throw refused(
      "INVALID_ARGUMENT",
      `A boxd sandbox takes at most ${MOST_LABELS - own} labels, because Beachside uses ${own} of boxd's ${MOST_LABELS}.`,
    );
  }
}
