// What the operation driver needs to know of one kind of mutation.
import * as z from "zod";
import type { BeachsideError, Outcome } from "../contract/errors.js";
import type { ActorDetails, ActorState } from "../contract/events.js";
import { parse } from "../contract/parse.js";
import type { RecoveryReference } from "../contract/references.js";
import type { OperationKind } from "../contract/states.js";
import type { Cause, Chart } from "./chart.js";
import type { Queued } from "./line.js";

/** What a reply or a read shows of a stage. `absent` is no trace of it, which proves nothing. */
export type Evidence = "absent" | "pending" | "done" | { readonly failed: BeachsideError };

/** What an operation has learnt. Stages write to it, and it is saved in the recovery reference. */
export type Token = Record<string, string | number | boolean>;

/** What a recovery reference keeps of an operation. */
export interface Ticket {
  readonly submission: string;
  readonly token: Token;
}

export function readToken<Shape extends z.ZodRawShape>(
  { token }: Ticket,
  shape: Shape,
): z.output<z.ZodObject<Shape>> {
  return parse(z.object(shape), token, "recovery reference's token");
}

/** One request that must take effect at most once, and how to learn what came of it. */
export interface Stage {
  readonly name: string;
  /** Asked when the stage is reached. */
  readonly skip?: () => boolean;
  /**
   * Throws with effect `none` if refused. Any other error means the reply was lost. `signal` aborts
   * when nobody wants it any more, and is for a `send` that can last as long as other work does.
   */
  send(signal: AbortSignal): Promise<Evidence>;
  /**
   * Only reads. `accepted` says whether the request is known to have arrived, and `holds` whether
   * the read may stay open until there is news.
   */
  observe(signal: AbortSignal, accepted: boolean, holds: boolean): Promise<Evidence>;
  /**
   * The receiver rejects a duplicate of this identity, or a repeat is harmless. `send` is then
   * called again after a lost reply that left no trace. The first request may still arrive
   * afterwards.
   */
  readonly repeatable?: boolean;
  /**
   * Claims the identity unless the request has arrived, so that the request can never take effect.
   * Gives `barred` if that worked, now or earlier, and otherwise what `observe` would. Safe to
   * repeat.
   */
  bar?(signal: AbortSignal): Promise<Evidence | "barred">;
  /** How long it may take once accepted. Defaults to the client's `waitSeconds`. */
  readonly budgetSeconds?: number;
  /** Resend after a temporary refusal, whatever `retryRefusals` says and though nobody waits. */
  readonly insists?: boolean;
  /** Its reads may stay open while the work runs. */
  readonly held?: boolean;
  /** Another client can undo it, after which no read shows that it ever happened. */
  readonly undoable?: boolean;
  /** What to conclude when an accepted request shows no trace for too long. */
  readonly silence?: () => BeachsideError;
  /** Replaces the stage's failure, or with `done` carries on to the next stage. */
  readonly rescue?: (error: BeachsideError) => Evidence;
}

/** The resource that an operation moves. */
export interface Subject {
  /** Asks its chart, and throws if the request is not legal. */
  begin(operation: Queued): void;
  hear(answer: "accepted" | "lost", cause: Cause): void;
  /** The operation has ended, or nobody knows how it will. */
  rest(cause: Cause): void;
}

export interface Plan<Result> extends Ticket {
  readonly kind: OperationKind;
  /** The operation is its child. */
  readonly resource: Chart<ActorState> & { readonly id: string };
  readonly stages: readonly [Stage, ...Stage[]];
  /** Called once all stages are done. May throw. */
  result(): Result;
  /** What its events say of it. Never arguments, variables or contents. */
  readonly details?: () => ActorDetails;
  /** What it has allocated so far. */
  readonly outcome?: () => Outcome;
  readonly subject?: Subject | undefined;
  /** Called whenever the driver stops working on it. */
  readonly onIdle?: (() => void) | undefined;
}

/** How a call goes out. Most of it is set only by `operations.prepare`. */
export interface Sending {
  readonly signal?: AbortSignal | undefined;
  /** The caller's name for this one attempt, and what is derived from it. Otherwise it is random. */
  readonly identity?: string | undefined;
  readonly submission?: string | undefined;
  /** Runs last before anything is sent. Throwing prevents that. */
  readonly beforeSubmit?: ((reference: RecoveryReference) => Promise<void>) | undefined;
  /** Run every check and stop there: the operation never begins. */
  readonly rehearsal?: boolean | undefined;
}
