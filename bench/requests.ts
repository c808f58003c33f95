// Times each request that Beachside sends, to show where a job's time goes.
import { subscribe } from "node:diagnostics_channel";
import type { DiagnosticsChannel } from "undici/index.js";

export interface Timing {
  readonly route: string;
  readonly began: number;
  readonly ms: number;
}

/** From now on, adds each request to the list that it returns, as its reply ends. */
export function watchRequests(): Timing[] {
  const timings: Timing[] = [];
  const starts = new WeakMap<object, number>();
  subscribe("undici:request:create", (message) => {
    starts.set((message as DiagnosticsChannel.RequestCreateMessage).request, performance.now());
  });
  subscribe("undici:request:trailers", (message) => {
    const { request } = message as DiagnosticsChannel.RequestTrailersMessage;
    const began = starts.get(request) ?? NaN;
    const route = request.path.replace(/\?.*/, "").split("/").slice(-2).join("/");
    timings.push({ route, began, ms: performance.now() - began });
  });
  return timings;
}
