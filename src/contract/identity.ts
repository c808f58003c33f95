/** Names a mutation. However often one arrives under the same identity, it takes effect once. */
export interface Identity {
  /** 24 hex digits. */
  readonly id: string;
  /** A hash of the input, in hex. The same id with another fingerprint is `CONFLICT`. */
  readonly fingerprint?: string | undefined;
  /** Hex digits that tell apart the calls which share a keyed id, so that one can be barred alone. */
  readonly sender?: string | undefined;
}
