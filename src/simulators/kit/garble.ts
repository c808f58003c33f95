/** More than any client should buffer for one reply. */
export const OVERSIZED_BYTES = 96 * 2 ** 20;

export const HTML_PAGE =
  "<!doctype html><html><title>Maintenance</title><h1>We will be right back</h1></html>\n";

const UNKNOWN_STATE = "recalibrating";

/** A parsed reply as a later release of the provider might send it. */
export function fromTheFuture(value: unknown, as: "unknown-fields" | "unknown-state"): unknown {
  const visit = (node: unknown, isRoot: boolean): unknown => {
    if (Array.isArray(node)) return node.map((item) => visit(item, false));
    if (typeof node !== "object" || node === null || node instanceof Uint8Array) return node;
    // Only records change. Labels and variables are the user's own.
    const isRecord = isRoot || "id" in node;
    const entries = Object.entries(node).map(([key, field]): [string, unknown] => {
      const isState =
        isRecord && (key === "state" || key === "status") && typeof field === "string";
      return [key, isState && as === "unknown-state" ? UNKNOWN_STATE : visit(field, false)];
    });
    if (isRecord && as === "unknown-fields") entries.push(["addedLater", { nested: [1, null] }]);
    return Object.fromEntries(entries);
  };
  return visit(value, true);
}
