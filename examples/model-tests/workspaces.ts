// The application's own code: what its dashboard says of each workspace, and which ones cost money.
import type { TransitionEvent } from "beachside";

export type Status = "busy" | "ready" | "asleep" | "broken" | "checking";

const STATUS: Readonly<Record<string, Status>> = {
  running: "ready",
  paused: "asleep",
  archived: "asleep",
  failed: "broken",
  "outcome-unknown": "checking",
};

export class Workspaces {
  readonly statuses = new Map<string, Status>();

  /** Pass it to `client.on("transition")`. */
  readonly follow = ({ kind, id, previousId, to }: TransitionEvent): void => {
    if (kind !== "sandbox") return;
    // A new sandbox is known by its submission until the provider has named it.
    if (previousId) this.statuses.delete(previousId);
    if (to === "deleted") this.statuses.delete(id);
    else this.statuses.set(id, STATUS[to] ?? "busy");
  };

  get billable(): number {
    return [...this.statuses.values()].filter((status) => status !== "asleep").length;
  }
}
