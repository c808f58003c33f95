import type { BeachsideError } from "../../contract/errors.js";
import type { ProcessRequest, ProcessStatus } from "../../contract/guest.js";
import { neverSent } from "../failures.js";
import type { Evidence, Plan, Subject, Ticket } from "../plan.js";
import { ProcessActor } from "../process.js";
import type { SandboxActor } from "../sandbox.js";
import { claimed, identityIn, whenStopped } from "./claim.js";

/** A keyed start may join a process that this client already follows, which must stay as it is. */
function processSubject(process: ProcessActor): Subject {
  let isOurs = false;
  return {
    begin: () => (isOurs = process.send("start")),
    hear: (answer, cause) => isOurs && process.state === "starting" && process.send(answer, cause),
    rest(cause) {
      if (isOurs && process.state === "starting")
        process.send(cause.error?.effect === "none" ? "refused" : "lost", cause);
    },
  };
}

export function planStart(
  sandbox: SandboxActor,
  ticket: Ticket,
  request?: ProcessRequest,
): Plan<ProcessActor> {
  const own = ProcessActor.for(sandbox, ticket.submission);
  const identity = request ?? identityIn(ticket);
  let process = own;
  /** A named start may turn out to be about a process that was already running. */
  const judge = (status: ProcessStatus | null): Evidence => {
    if (!status) return "absent";
    // Asked for again, since an equal start that was called off has ended the actor that they shared.
    process = ProcessActor.for(sandbox, status.id ?? ticket.submission);
    if (request) process.describe(request);
    process.report(status);
    return "done";
  };
  if (request) own.describe(request);
  const stage = claimed(sandbox, identity, ticket.token, {
    name: "start",
    send: () => own.mutate((port, call) => port.start(request ?? neverSent(), call)).then(judge),
    observe: (signal) =>
      own
        .look(identity, 0, signal)
        .then(judge, (error: BeachsideError) => whenStopped(sandbox, error)),
  });
  return {
    kind: "process.start",
    resource: sandbox,
    stages: [stage],
    subject: ticket.token.named ? undefined : processSubject(own),
    details: () => ({ program: process.program }),
    result: () => process,
    ...ticket,
  };
}
