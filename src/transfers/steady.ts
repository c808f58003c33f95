import { BeachsideError } from "../contract/errors.js";

const MOST_PASSES = 8;

/** One copy of a file, from its start. */
export interface Pass {
  readonly length: number;
  readonly checksum: number;
  /** Whether the file was changed while it was read. */
  readonly disturbed: boolean;
}

/**
 * Judges the copies of a file that may be changing. One is good if nothing disturbed it, or if it
 * equals the one before, which is how the start of a growing log comes to be accepted.
 */
export class Steadiness {
  readonly #path: string;
  #last: Pass | undefined;
  #passes = 0;

  constructor(path: string) {
    this.#path = path;
  }

  /** How much the next pass should copy of a file of this size. */
  lengthFor(size: number): number {
    return Math.min(size, this.#last?.length || size);
  }

  /** Throws when there is no point in another pass. */
  accepts(pass: Pass | undefined, size: number): boolean {
    const last = this.#last;
    this.#last = pass;
    if (pass && !pass.disturbed && pass.length === size) return true;
    if (pass && pass.length === last?.length && pass.checksum === last.checksum) return true;
    // The file has been rewritten since the last pass, so the next pass copies all of it.
    if (last && !pass?.disturbed) this.#last = undefined;
    if (++this.#passes < MOST_PASSES) return false;
    throw new BeachsideError(
      "CONFLICT",
      `${JSON.stringify(this.#path)} is being rewritten faster than it can be copied. Stop what writes it, or leave it out with exclude.`,
      { effect: "none", reason: "EBUSY" },
    );
  }
}
