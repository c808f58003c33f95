import * as z from "zod";
import type { RecoveryReference } from "../../contract/references.js";
import type { StoredKind } from "../../contract/states.js";
import { Operation } from "../operation.js";
import { type Plan, readToken, type Ticket } from "../plan.js";
import { ProcessActor } from "../process.js";
import type { Runtime } from "../runtime.js";
import { SandboxActor } from "../sandbox.js";
import { StoredActor } from "../stored.js";
import { planCapture } from "./capture.js";
import { planChange } from "./change-file.js";
import { planControl } from "./control.js";
import { planCreate, SET_UP } from "./create.js";
import { planDestroy } from "./destroy.js";
import { planExec } from "./exec.js";
import { planRenew } from "./renew.js";
import { planStart } from "./start-process.js";
import { planDelete, planMake } from "./stored.js";
import { planResume, planSuspend } from "./transition.js";

const given = z.string().min(1);

const ON_SANDBOX = {
  suspend: planSuspend,
  resume: planResume,
  renew: planRenew,
  capture: planCapture,
  destroy: planDestroy,
  exec: planExec,
  "process.start": planStart,
  "process.control"(sandbox: SandboxActor, ticket: Ticket): Plan<unknown> {
    const { process } = readToken(ticket, { process: z.string().regex(/^[0-9a-f]{24}$/) });
    return planControl(ProcessActor.for(sandbox, process), ticket);
  },
  file(sandbox: SandboxActor, ticket: Ticket): Plan<unknown> {
    readToken(ticket, { fingerprint: given });
    return planChange(sandbox, ticket);
  },
};

function planFrom(
  runtime: Runtime,
  { operation: kind, ...saved }: RecoveryReference,
): Plan<unknown> {
  const ticket = { submission: saved.submission, token: { ...saved.token } };
  if (kind === "create" || kind === "restore") return planCreate(runtime, kind, ticket);
  if (kind === "volume.create") return planMake(runtime, "volume", ticket);
  if (kind === "image.build") return planMake(runtime, "image", ticket);
  if (kind === "snapshot.delete" || kind === "volume.delete" || kind === "image.delete") {
    const stored = kind.replace(".delete", "") as StoredKind;
    readToken(ticket, { [stored]: given });
    return planDelete(StoredActor.saved(runtime, stored, ticket), ticket);
  }
  const { sandbox } = readToken(ticket, { sandbox: given });
  return ON_SANDBOX[kind](SandboxActor.for(runtime, sandbox), ticket);
}

/** The operation behind a reference: the original if this client still has it, else one that only reads. */
export function recover(runtime: Runtime, reference: RecoveryReference): Operation<unknown> {
  const { operation, submission, stage, sent, token } = reference;
  const original = runtime.actors.get(`${operation}:${submission}`);
  if (original instanceof Operation) {
    const { input, sandbox } = original.plan.token;
    if (input === token.input && sandbox === (token.sandbox ?? sandbox))
      return original as Operation<unknown>;
  }
  // A set-up takes several requests, so a crash can leave it half done. `continue()` may repeat it.
  return Operation.recover(planFrom(runtime, reference), stage, sent && stage !== SET_UP);
}
