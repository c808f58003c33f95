// What is done to a running process: a write, the end of its input, a signal, a resize, or its end.
import type { Call } from "../../contract/call.js";
import type { ProcessControl, ProcessPort, ProcessStatus } from "../../contract/guest.js";
import { randomSubmission } from "../identity.js";
import { Operation } from "../operation.js";
import type { Plan, Stage, Token } from "../plan.js";
import type { Runtime } from "../runtime.js";
import type { SandboxActor } from "../sandbox.js";
import { recordedByClaim } from "./claim.js";
import { tokenFor } from "./launch.js";
import { neverSent } from "./stored.js";

export type Control = ProcessControl | { readonly kind: "terminate" };

/** The part of a process's actor that a control needs. */
interface Controlled {
  readonly id: string;
  readonly sandbox: SandboxActor;
  mutate<T>(
    work: (port: ProcessPort, call: Call) => Promise<T>,
    signal: AbortSignal | undefined,
  ): Promise<T>;
  report(status: ProcessStatus): unknown;
  status(holdSeconds: number, signal: AbortSignal): Promise<ProcessStatus>;
}

function claimed(process: Controlled, id: string, token: Token, control?: ProcessControl): Stage {
  return {
    name: "control",
    ...recordedByClaim(process.sandbox, { id }, token),
    async send(signal) {
      const given = control ?? neverSent();
      // A write waits for as long as the process leaves its input unread.
      while (
        !(await process.mutate(
          (port, call) => port.control(process.id, { id }, given, call),
          signal,
        ))
      );
      return "done";
    },
  };
}

/**
 * The process's exit proves nothing about its children, so after a lost reply the request is sent
 * again.
 */
function termination(process: Controlled, maySend: boolean): Stage {
  return {
    name: "terminate",
    repeatable: true,
    async send() {
      const status = await process.mutate(
        (port, call) => port.terminate(process.id, call),
        undefined,
      );
      process.report(status);
      return status.state === "running" ? "pending" : "done";
    },
    async observe(signal, accepted) {
      if (process.sandbox.isOver) return "done";
      if (maySend && !accepted) return "absent";
      if ((await process.status(0, signal)).state !== "running") return "done";
      return accepted ? "pending" : "absent";
    },
  };
}

/** `control` is absent when recovered. */
export function planControl(
  process: Controlled,
  submission: string,
  token: Token,
  control?: Control,
): Plan<undefined> {
  const stage =
    token.control === "terminate" || control?.kind === "terminate"
      ? termination(process, control !== undefined)
      : claimed(process, submission, token, control);
  return {
    kind: "process.control",
    submission,
    token,
    stages: [stage],
    resourceId: () => process.sandbox.id,
    result: () => undefined,
  };
}

export async function sendControl(
  runtime: Runtime,
  process: Controlled,
  control: Control,
  signal: AbortSignal | undefined,
): Promise<void> {
  const id = randomSubmission();
  const token = {
    ...tokenFor(process.sandbox, { id }),
    process: process.id,
    control: control.kind,
  };
  await new Operation(runtime, planControl(process, id, token, control)).begin().wait({ signal });
}
