import type { ProcessRequest, ProcessStatus } from "../../contract/guest.js";
import type { Evidence, Plan, Subject, Token } from "../plan.js";
import { ProcessActor } from "../process.js";
import type { Runtime } from "../runtime.js";
import type { SandboxActor } from "../sandbox.js";
import { identityIn, onClaim, whenStopped } from "./launch.js";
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
  const own = ProcessActor.for(runtime, sandbox, submission);
  const identity = request ?? identityIn(submission, token);
  let process = own;
  /** A named start may turn out to be about a process that was already running. */
  const found = (status: ProcessStatus): Evidence => {
    if (status.id) process = ProcessActor.for(runtime, sandbox, status.id);
    if (request) process.describe(request);
    process.report(status);
    return "done";
  };
  if (request) own.describe(request);
  const send = async (): Promise<Evidence> => {
    const given = request ?? neverSent();
    const secrets = Object.values(given.env);
    return found(await own.mutate((port, call) => port.start(given, call), undefined, secrets));
  };
  const observe = (signal: AbortSignal): Promise<Evidence> =>
    own
      .look(identity, 0, signal)
      .then((status) => (status ? found(status) : "absent"), whenStopped(sandbox));
  return {
    kind: "process.start",
    submission,
    token,
    stages: [{ name: "start", send, observe, ...onClaim(sandbox, identity, token, observe) }],
    subject: token.named ? undefined : processSubject(own),
    resourceId: () => sandbox.id,
    details: () => ({ program: process.program }),
    result: () => process,
  };
}
