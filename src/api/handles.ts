// Turns what the actors hold into what callers hold.
import type { Operation as OperationActor } from "../actors/operation.js";
import type { Captured } from "../actors/operations/capture.js";
import type { Created } from "../actors/operations/create.js";
import type { Token } from "../actors/plan.js";
import type { ProcessActor } from "../actors/process.js";
import type { StoredActor } from "../actors/stored.js";
import { NonzeroExitError } from "../contract/errors.js";
import type { ExecOutput } from "../contract/output.js";
import type { OperationKind } from "../contract/states.js";
import type { Context, Handles } from "./context.js";
import { Operation, type OperationResults } from "./operation.js";
import { Process, Terminal } from "./process.js";
import { Sandbox } from "./sandbox.js";
import { BuiltImage, Snapshot, Volume } from "./stored.js";

type Presenters = {
  [Kind in OperationKind]?: (raw: never, token: Token) => OperationResults[Kind];
};

export function createHandles(context: Context): Handles {
  const created = ({ sandbox, exclusive }: Created): Sandbox =>
    new Sandbox(context, sandbox, exclusive);
  // Results that are plain data already are not listed.
  const presenters: Presenters = {
    create: created,
    restore: created,
    capture: ({ snapshot, ...report }: Captured) => ({
      snapshot: new Snapshot(context, snapshot),
      ...report,
    }),
    exec(output: ExecOutput, { check }) {
      if (check !== false && output.exitCode !== 0) throw new NonzeroExitError(output);
      return output;
    },
    "process.start"(actor: ProcessActor, { format, limit }) {
      const reading = { cursor: 0, gap: false, limit: Number(limit ?? Infinity) };
      if (format === "terminal") return new Terminal(context, actor, reading);
      return new Process(context, actor, reading, format === "bytes" ? "bytes" : "text");
    },
    "volume.create": (actor: StoredActor<"volume">) => new Volume(context, actor),
    "image.build": ({ id, reference }: StoredActor<"image">) => ({
      prepared: { id, reference },
      reference,
      retainedResources: [reference],
    }),
  };
  return {
    sandbox: (actor, exclusive = false) => new Sandbox(context, actor, exclusive),
    snapshot: (actor) => new Snapshot(context, actor),
    volume: (actor) => new Volume(context, actor),
    image: (actor) => new BuiltImage(context, actor),
    operation: (kind, actor) => new Operation(context, kind, actor) as never,
    result<Kind extends OperationKind>(
      kind: Kind,
      { plan }: OperationActor<unknown>,
      raw: unknown,
    ) {
      const present = presenters[kind];
      return (present ? present(raw as never, plan.token) : raw) as OperationResults[Kind];
    },
  };
}
