/** What a `Line` needs of an operation. */
export interface Queued {
  /** Equal for calls that may share one request. */
  readonly key: string | undefined;
  /** It has not begun: it waits for its turn, or is being checked. */
  readonly isNew: boolean;
  /** A new call cannot take its result for its own. */
  readonly isStale: boolean;
  readonly submission: string | undefined;
  /** Takes the last place in a line, until it ends or gives up. */
  enter(line: Line): void;
  /** Keeps it going until it ends or gives up. Rejects only if the wait is interrupted. */
  follow(signal?: AbortSignal): Promise<void>;
  /** Reads its evidence once, unless someone is doing so already. Never rejects. */
  nudge(signal?: AbortSignal): Promise<void>;
}

/** The queue of one resource's mutations. Each operation's own chart waits for its turn. */
export class Line {
  readonly isOver = false;
  readonly members: Queued[] = [];

  /** The operation that has begun and not come to rest. */
  get current(): Queued | undefined {
    const [first] = this.members;
    return first?.isNew ? undefined : first;
  }

  /** Waits for those now in line, however they end, or only for those ahead of `member`. */
  async drain(signal?: AbortSignal, member?: Queued): Promise<void> {
    for (const ahead of this.members.slice()) {
      if (ahead === member) return;
      if (this.members.includes(ahead)) await ahead.follow(signal);
    }
  }
}
