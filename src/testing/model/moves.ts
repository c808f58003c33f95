// Plays one step of a path against a simulator.
import type { BeachsideClient } from "../../api/client/client.js";
import type { SandboxHandle } from "../../api/sandbox/handle.js";
import type { Fate } from "./tamper.js";

type Request = "create" | "suspend" | "resume" | "capture" | "destroy";

export type Move =
  | { readonly request: Request; readonly fate: Fate }
  | { readonly outside: "stop" | "fail" | "remove" };

/** The part of a simulator that `modelTests` uses. Each of `beachside/simulators` has it. */
export interface ModelSimulator {
  /** Arms a fault, and returns the function that removes it. */
  inject(
    fault: ({ kind: "refuse"; status: number } | { kind: "drop-after" }) & {
      action: readonly ("create" | "suspend" | "resume" | "capture" | "destroy")[];
      when: () => boolean;
    },
  ): () => void;
  readonly outside: Readonly<Record<"stop" | "fail" | "remove", (id: string) => Promise<void>>>;
  /** Called after each path. */
  close(): Promise<void>;
}

const FAULTS = { refused: { kind: "refuse", status: 403 }, lost: { kind: "drop-after" } } as const;

/** Gives the sandbox, if there is one by now. Throws if the move did not go as it should. */
export async function play(
  move: Move,
  { simulator, client }: { simulator: ModelSimulator; client: BeachsideClient },
  box: SandboxHandle | undefined,
): Promise<SandboxHandle | undefined> {
  if ("outside" in move) {
    await simulator.outside[move.outside](box?.id ?? "");
    await box?.inspect();
    return box;
  }
  const { request, fate } = move;
  const call = async (): Promise<SandboxHandle> => {
    if (!box || request === "create") return client.sandboxes.create();
    await (request === "capture" ? box.snapshot() : box[request]());
    return box;
  };
  if (fate === "answered") return call();

  let hasStruck = false;
  // Some captures begin by stopping their source.
  const action = request === "capture" ? (["suspend", request] as const) : [request];
  simulator.inject({ ...FAULTS[fate], action, when: () => (hasStruck = true) });
  const after = await call().catch((error: unknown) =>
    fate === "refused" && hasStruck ? box : Promise.reject(error),
  );
  if (hasStruck) return after;
  throw new Error(`The simulator got no ${request}. Is the client connected to that simulator?`);
}
