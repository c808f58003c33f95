// Invariants 1 and 2 for calls that overlap: every change at the provider must use up the permit
// of a call that asked for it, and that did not then claim to have had no effect.
import { BeachsideError } from "beachside";
import type { Simulator } from "beachside/simulators";
import { type Call, noneMeansNone } from "../invariants.js";

type Effect = Simulator["effects"][number];

export interface Permit {
  readonly action: Effect["action"];
  /** The resource, where the caller knows it beforehand. */
  readonly id?: string;
  /** Otherwise, the `owner` label of the sandbox. */
  readonly owner?: string;
  /** A keyed call starts over when its sandbox goes. That no two then live is checked apart. */
  readonly repeats?: boolean;
  /** A renewal is harmless twice, so it is sent again, and the first may arrive after the call has ended. */
  readonly lingers?: boolean;
  /** The call may undo it again, and then say that it had no effect. */
  readonly isUndone?: boolean;
}

export const effectOf = ({ ending }: Call) =>
  ending && "error" in ending && ending.error instanceof BeachsideError
    ? ending.error.effect
    : undefined;

export const isInDoubt = (call: Call) => ["unknown", "partial"].includes(effectOf(call) ?? "");

const vagueness = ({ id, owner }: Permit) => (id ? 0 : owner ? 1 : 2);

export class Permits {
  /** The `owner` label of each sandbox that the provider has held. */
  readonly owners = new Map<string, string | undefined>();
  /** Any use of these may extend their lease. */
  readonly leased = new Set<string>();
  #open: (Permit & { call: Call })[] = [];
  #judged = 0;

  grant(call: Call, permits: readonly Permit[]) {
    this.#open.push(...permits.map((permit) => ({ ...permit, call })));
  }

  /** Call it when every call has settled. Only a call in doubt may still act after that. */
  judge(effects: readonly Effect[]) {
    // A sandbox that expired before its owner was noted fits any permit, so it takes what is left.
    const isOwnerless = ({ id }: Effect) => Number(!this.owners.get(id));
    const violations = effects
      .slice(this.#judged)
      // What is `other` sets an idle timer or a label, which is as harmless twice as an extension.
      .filter(
        ({ action, id }) => action !== "other" && !(action === "renew" && this.leased.has(id)),
      )
      .sort((a, b) => isOwnerless(a) - isOwnerless(b))
      .flatMap((effect) => this.#spend(effect));
    this.#judged = effects.length;
    this.#open = this.#open.filter(
      ({ call, lingers, isUndone }) =>
        isInDoubt(call) ||
        (isUndone && call.ending && "error" in call.ending) ||
        (lingers && effectOf(call) !== "none"),
    );
    return violations;
  }

  #spend(effect: Effect) {
    const owner = this.owners.get(effect.id);
    const fitting = this.#open.filter(
      (permit) =>
        permit.action === effect.action &&
        (permit.id ?? effect.id) === effect.id &&
        (!permit.owner || !owner || permit.owner === owner),
    );
    const valid = fitting.filter(({ call, isUndone }) => isUndone || effectOf(call) !== "none");
    // One that fits any resource is kept for an effect that has no other.
    const least = Math.min(...valid.map(vagueness));
    const best = valid.filter((permit) => vagueness(permit) === least);
    const used = best.find(({ call }) => !isInDoubt(call)) ?? best.at(-1);
    if (used && !used.repeats && !used.lingers) this.#open.splice(this.#open.indexOf(used), 1);
    if (used) return [];
    const denials = fitting.flatMap(({ call: { name, ending } }) =>
      noneMeansNone((ending as { error: unknown }).error, [effect]).map((it) => `${name}: ${it}`),
    );
    return [`${effect.action} of ${effect.id} took effect once more than asked`, ...denials];
  }
}
