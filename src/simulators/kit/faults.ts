import { createHash } from "node:crypto";
import type { FaultSelector, RequestFault, SimulatorRequest } from "./types.js";

interface Rule {
  readonly fault: RequestFault & FaultSelector;
  matches: number;
  strikesLeft: number;
}

const GUEST_ACTIONS = new Set<unknown>(["exec", "upload", "download"]);

/** Decides which request meets which fault. Each protocol's server then acts it out. */
export class Faults {
  readonly #rules = new Set<Rule>();

  add(fault: RequestFault & FaultSelector): () => void {
    const strikesLeft = fault.times ?? (fault.probability === undefined ? 1 : Infinity);
    const rule = { fault, matches: 0, strikesLeft };
    if (strikesLeft > 0) this.#rules.add(rule);
    return () => void this.#rules.delete(rule);
  }

  clear(): void {
    this.#rules.clear();
  }

  /** Whether a fault waits for a command or file request, which a channel would bypass. */
  get targetsGuests(): boolean {
    return [...this.#rules].some(
      ({ fault: { action, kind } }) =>
        kind === "end-early" || [action].flat().some((each) => GUEST_ACTIONS.has(each)),
    );
  }

  /** The oldest fault that strikes this request, which uses up one of its `times`. */
  take(request: SimulatorRequest): RequestFault | undefined {
    for (const rule of this.#rules) {
      const { skip = 0, probability = 1, seed = 1 } = rule.fault;
      if (!selects(rule.fault, request) || ++rule.matches <= skip) continue;
      if (draw(seed, rule.matches) >= probability) continue;
      if (--rule.strikesLeft === 0) this.#rules.delete(rule);
      return rule.fault;
    }
    return undefined;
  }
}

function selects(fault: RequestFault & FaultSelector, request: SimulatorRequest): boolean {
  const { kind, action = request.action, operation = request.operation, when } = fault;
  if (kind === "end-early" && request.action !== "exec") return false;
  return (
    [action].flat().includes(request.action) &&
    operation === request.operation &&
    (when?.(request) ?? true)
  );
}

/** A number in [0, 1) that depends only on its arguments. */
function draw(seed: number, turn: number): number {
  return createHash("sha256").update(`${seed}:${turn}`).digest().readUInt32BE() / 2 ** 32;
}
