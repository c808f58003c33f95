/** Names a mutation. However often one arrives under the same identity, it takes effect once. */
export interface Identity {
  /** 24 hex digits. */
  readonly id: string;
  /** Hex digits that stand for the input. The same id with others is `CONFLICT`. */
  readonly fingerprint?: string | undefined;
  /** Hex digits that tell apart the calls which share a keyed id, so that one can be barred alone. */
  readonly sender?: string | undefined;
}
