// What is done to a running process: a write, the end of its input, a signal, a resize, or its end.
import type { Call } from "../../contract/call.js";
import type { ProcessControl, ProcessPort, ProcessStatus } from "../../contract/guest.js";
import { isInterruption, neverSent } from "../failures.js";
import { randomSubmission } from "../identity.js";
import { ignore } from "../notify.js";
import { Operation } from "../operation.js";
import type { Plan, Stage, Ticket } from "../plan.js";
import type { SandboxActor } from "../sandbox.js";
import { claimed, readClaim, ticketFor } from "./claim.js";

type Control = ProcessControl | { readonly kind: "terminate" };

/** The part of a process's actor that a control needs. */
interface Controlled {
  readonly id: string;
  readonly sandbox: SandboxActor;
  mutate<T>(work: (port: ProcessPort, call: Call) => Promise<T>, signal?: AbortSignal): Promise<T>;
  report(status: ProcessStatus): unknown;
  status(holdSeconds: number, signal: AbortSignal): Promise<ProcessStatus>;
}

function input(process: Controlled, ticket: Ticket, control?: ProcessControl): Stage {
  const identity = { id: ticket.submission };
  const send = (port: ProcessPort, call: Call): Promise<boolean> =>
    port.control(process.id, identity, control ?? neverSent(), call);
  return claimed(process.sandbox, identity, ticket.token, {
    name: "control",
    held: true,
    observe: readClaim(process.sandbox, identity),
    async send(signal) {
      // A write waits for as long as the process leaves its input unread.
      while (!(await process.mutate(send, signal)));
      return "done";
    },
  });
}

/** An exit proves nothing about the children, so after a lost reply only the claim is evidence. */
function termination(process: Controlled, ticket: Ticket, maySend: boolean): Stage {
  const identity = { id: ticket.submission };
  const isConfirmed = async (signal: AbortSignal): Promise<boolean> => {
    const claim = await process.sandbox
      .readGuest(({ claims }, call) => claims.observe(identity, 0, call), { signal })
      // A repeat is harmless, and outlasts a sandbox's brief pause where a read does not.
      .catch((error: unknown) =>
        maySend && !isInterruption(error) ? null : Promise.reject(error),
      );
    return claim?.state === "done" && claim.value === true;
  };
  return claimed(process.sandbox, identity, ticket.token, {
    name: "terminate",
    async send() {
      const status = await process.mutate((port, call) =>
        port.terminate(process.id, identity, call),
      );
      process.report(status);
      return status.state === "running" ? "pending" : "done";
    },
    async observe(signal, accepted) {
      if (process.sandbox.isOver) return "done";
      if (!accepted && !(await isConfirmed(signal))) return "absent";
      return (await process.status(0, signal)).state === "running" ? "pending" : "done";
    },
  });
}

/** `control` is absent when recovered. */
export function planControl(
  process: Controlled,
  ticket: Ticket,
  control?: Control,
): Plan<undefined> {
  const stage =
    ticket.token.control === "terminate" || control?.kind === "terminate"
      ? termination(process, ticket, control !== undefined)
      : input(process, ticket, control);
  const resource = process.sandbox;
  return { kind: "process.control", resource, stages: [stage], result: ignore, ...ticket };
}

export function sendControl(
  process: Controlled,
  control: Control,
  signal?: AbortSignal,
): Promise<void> {
  const about = { process: process.id, control: control.kind };
  const ticket = ticketFor(process.sandbox, { id: randomSubmission() }, about);
  return Operation.begin(planControl(process, ticket, control)).wait({ signal });
}
