import * as z from "zod";
import type { RecoveryReference } from "../../contract/references.js";
import { Operation } from "../operation.js";
import type { Plan, Token } from "../plan.js";
import { ProcessActor } from "../process.js";
import type { Runtime } from "../runtime.js";
import { SandboxActor } from "../sandbox.js";
import { planCapture } from "./capture.js";
import { planFileChange } from "./change-file.js";
import { planControl } from "./control.js";
import { planCreate, SET_UP } from "./create.js";
import { planDestroy } from "./destroy.js";
import { planExec } from "./exec.js";
import { planRenew } from "./renew.js";
import { planStart } from "./start-process.js";
import { planDelete, planMake } from "./stored.js";
import { readToken, storedFrom } from "./token.js";
import { planResume, planSuspend } from "./transition.js";

function planFrom(
  runtime: Runtime,
  { operation: kind, submission, ...saved }: RecoveryReference,
): Plan<unknown> {
  const token: Token = { ...saved.token };
  const sandbox = (): SandboxActor =>
    SandboxActor.for(runtime, readToken(token, { sandbox: z.string().min(1) }).sandbox);
  const deletion = (stored: "snapshot" | "volume" | "image"): Plan<unknown> => {
    readToken(token, { [stored]: z.string().min(1) });
    return planDelete(
      runtime,
      storedFrom(runtime, stored, submission, token),
      submission,
      token,
      false,
    );
  };
  switch (kind) {
    case "create":
    case "restore":
      return planCreate(runtime, { kind, submission, token });
    case "suspend":
      return planSuspend(runtime, sandbox(), submission, token);
    case "resume":
      return planResume(runtime, sandbox(), submission, token);
    case "renew":
      return planRenew(runtime, sandbox(), submission, token);
    case "capture":
      return planCapture(runtime, sandbox(), submission, token, false);
    case "destroy":
      return planDestroy(runtime, sandbox(), submission, token, false);
    case "exec":
      return planExec(runtime, { sandbox: sandbox(), submission, token });
    case "process.control": {
      const { process } = readToken(token, { process: z.string().regex(/^[0-9a-f]{24}$/) });
      return planControl(ProcessActor.for(runtime, sandbox(), process), submission, token);
    }
    case "process.start":
      return planStart(runtime, sandbox(), submission, token);
    case "file":
      readToken(token, { fingerprint: z.string().min(1) });
      return planFileChange(sandbox(), submission, token);
    case "volume.create":
      return planMake(runtime, "volume", submission, token);
    case "image.build":
      return planMake(runtime, "image", submission, token);
    case "snapshot.delete":
      return deletion("snapshot");
    case "volume.delete":
      return deletion("volume");
    case "image.delete":
      return deletion("image");
  }
}

/** The operation behind a reference: the original if this client still has it, else one that only reads. */
export function recover(runtime: Runtime, reference: RecoveryReference): Operation<unknown> {
  const original = runtime.actors.get(`${reference.operation}:${reference.submission}`);
  if (
    original instanceof Operation &&
    original.plan.token.input === reference.token.input &&
    original.plan.token.sandbox === (reference.token.sandbox ?? original.plan.token.sandbox)
  ) {
    return original as Operation<unknown>;
  }
  // A set-up takes several requests, so a crash can leave it half done. `continue()` may repeat it.
  const sent = reference.sent && reference.stage !== SET_UP;
  return new Operation(runtime, planFrom(runtime, reference)).recover({ ...reference, sent });
}
