import { RESERVED_PREFIX } from "../../contract/labels.js";
import { refused } from "../../contract/results.js";
import type { Labels } from "../../contract/values.js";

/**
 * Holds the lifetime in seconds until set-up has finished, and then `done`. It lives on the machine
 * so that any client can tell a half-made one, and finish it.
 */
export const SET_UP_LABEL = `${RESERVED_PREFIX}set-up`;
export const SET_UP_DONE = "done";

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
