import type { ProcessRequest } from "../../contract/guest.js";
import type { Evidence, Plan, Subject, Token } from "../plan.js";
import { ProcessActor } from "../process.js";
import type { Runtime } from "../runtime.js";
import type { SandboxActor } from "../sandbox.js";
import { identityIn, onClaim, programOf, whenStopped } from "./launch.js";
import { neverSent } from "./stored.js";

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
  runtime: Runtime,
  sandbox: SandboxActor,
  submission: string,
  token: Token,
  request?: ProcessRequest,
): Plan<ProcessActor> {
  const process = ProcessActor.for(runtime, sandbox, submission);
  const identity = request ?? identityIn(submission, token);
  if (request) process.program ??= programOf(request.command);
  const send = async (): Promise<Evidence> => {
    const given = request ?? neverSent();
    process.report(
      await process.mutate(
        (port, call) => port.start(given, call),
        undefined,
        Object.values(given.env),
      ),
    );
    return "done";
  };
  const observe = (signal: AbortSignal): Promise<Evidence> =>
    process
      .find(0, signal, identity)
      .then((status) => (status ? "done" : "absent"), whenStopped(sandbox));
  return {
    kind: "process.start",
    submission,
    token,
    stages: [{ name: "start", send, observe, ...onClaim(sandbox, identity, token, observe) }],
    subject: processSubject(process),
    resourceId: () => sandbox.id,
    details: () => ({ program: process.program }),
    result: () => process,
  };
}
