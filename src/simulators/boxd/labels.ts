import { Status } from "./protocol.js";

export type Labels = Record<string, string>;

export function checked(labels: Labels): Labels {
  const entries = Object.entries(labels);
  if (entries.length > 64) throw new Status("INVALID_ARGUMENT", "at most 64 labels");
  for (const [key, value] of entries) {
    const wellFormed = /^[a-z0-9._/-]{1,63}$/.test(key) && !/^[._/-]|[._/-]$/.test(key);
    if (!wellFormed || key.startsWith("boxd/") || value.length > 256)
      throw new Status("INVALID_ARGUMENT", `invalid label ${key}`);
  }
  return labels;
}

/** A term is `key=value`, or a bare key that only has to be there. */
export function matches(labels: Labels, selector: readonly string[]): boolean {
  return selector.every((term) => {
    const [key = "", value] = term.split(/=(.*)/s);
    return Object.hasOwn(labels, key) && (value === undefined || labels[key] === value);
  });
}
