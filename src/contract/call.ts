/** Passed last to every adapter and guest method. */
export interface Call {
  /** Aborts when nobody needs the answer any more. Release the connection and throw. */
  readonly signal: AbortSignal;
  /** How long one request may go unanswered, beyond any time the server was asked to hold it. */
  readonly requestSeconds: number;
  /** How long to look for evidence after a lost reply, for methods that do so themselves. */
  readonly reconcileSeconds: number;
}
