import { type Call, refused } from "../../adapter.js";
import type { Engine } from "./api.js";
import { follow } from "./progress.js";
import type { Config } from "./settings.js";
import type { ProgressLine } from "./wire.js";

/** Without a tag the engine would pull them all. */
function partsOf(reference: string): { fromImage: string; tag: string } {
  const [, fromImage = reference, tag, digest] =
    /^(.+?)(?::([^/@:]+))?(?:@(.+))?$/.exec(reference) ?? [];
  return { fromImage, tag: digest ?? tag ?? "latest" };
}

export async function pull(
  engine: Engine,
  image: string,
  onPull: Config["onPull"],
  call: Call,
): Promise<void> {
  const layers = new Map<string, { current: number; total: number }>();
  const sum = (field: "current" | "total"): number =>
    [...layers.values()].reduce((bytes, layer) => bytes + layer[field], 0);
  const report = async (status: string): Promise<unknown> =>
    onPull?.({ image, status, downloadedBytes: sum("current"), totalBytes: sum("total") });
  const onLine = ({ id = "", status, progressDetail }: ProgressLine): void => {
    const { current = 0, total = layers.get(id)?.total ?? 0 } = progressDetail ?? {};
    if (status === "Downloading") layers.set(id, { current, total });
    if (status === "Download complete") layers.set(id, { current: total, total });
    if (status) report(status).catch(() => {});
  };
  const failure = await follow(
    engine,
    "POST /images/create",
    { query: partsOf(image), onLine },
    call,
  );
  if (failure === undefined) return;
  throw refused(
    /unknown|not found|denied|unauthorized|\b404\b/i.test(failure) ? "NOT_FOUND" : "UNAVAILABLE",
    `The image ${image} could not be pulled: ${failure} If it is private, fetch it with docker pull first.`,
  );
}
