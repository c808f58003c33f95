// Turns a chart's paths into what a test can make happen on a real provider.
import type { Path } from "../../machines/paths.js";
import type { Subject } from "./subjects.js";
import type { Fate } from "./tamper.js";

export interface Script {
  readonly title: string;
  /** Requests that another client makes first. Without any, `request` makes the resource. */
  readonly before: readonly string[];
  readonly request: string;
  /** `outside`: the other client makes this one too, and ours only reads. */
  readonly fate: Fate | "outside";
}

/** Paths that need the provider to fail or stall are left out, as no client can ask for that. */
export function scriptsFrom<Handle extends { state: string }>(
  paths: readonly Path[],
  { births, born, requests }: Subject<Handle>,
): Script[] {
  const requestFor = (event: string): string | undefined =>
    Object.keys(requests).find((name) => requests[name]?.leadsTo?.includes(stateIn(event)));
  const [birth = ""] = Object.keys(births);

  const scripts = new Map<string, Script>();
  const add = (before: string[], request: string, fate: Script["fate"]): void => {
    const title = [...before, `${request} (${fate})`].join(", ");
    scripts.set(title, { title, before, request, fate });
  };
  const addFates = (before: string[], request: string, sent: boolean): void => {
    for (const fate of sent ? FATES : FATES.slice(0, 1)) add(before, request, fate);
  };

  for (const [first, second, ...rest] of paths) {
    if (!first || rest.length > 0) continue;
    if (!second && first.event in births) addFates([], first.event, true);
    const detour = first.state === born ? [] : [requestFor(first.event)];
    if (!second || !first.event.startsWith("seen.") || detour.includes(undefined)) continue;
    const before = [birth, ...(detour as string[])];
    const { event, handled, state } = second;
    if (event in requests) addFates(before, event, handled && !requests[event]?.inGuest);
    const cause =
      handled &&
      ![state, "deleted"].includes(first.state) &&
      event.startsWith("seen.") &&
      requestFor(event);
    if (cause && cause !== detour[0]) add(before, cause, "outside");
  }
  return [...scripts.values()];
}

const FATES = ["answered", "refused", "lost"] as const;

function stateIn(event: string): string {
  return event.replace(/^seen\./, "");
}

/** The state that the chart enters for a request, or undefined where the request is not legal. */
export function busyState(
  paths: readonly Path[],
  from: string,
  request: string,
): string | undefined {
  const step = paths
    .find((path) => (path.at(-2)?.state ?? "new") === from && path.at(-1)?.event === request)
    ?.at(-1);
  return step?.handled ? step.state : undefined;
}
