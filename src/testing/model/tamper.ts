import type { BoundAdapter } from "../../contract/adapter.js";
import type { Declaration } from "../../contract/declaration.js";
import { refused, unconfirmed } from "../../contract/results.js";

/** What becomes of a request: `refused` never reaches the adapter, and `lost` loses its answer. */
export type Fate = "answered" | "refused" | "lost";

const PORTS = ["sandboxes", "snapshots", "volumes", "images", "processes"];
const MUTATIONS = [
  "create",
  "suspend",
  "resume",
  "renew",
  "destroy",
  "capture",
  "build",
  "delete",
  "start",
];

/** Stands between a client and its adapter, and decides the fate of the next mutation. */
export class Tamperer {
  next: Fate = "answered";
  /** Set by connecting. */
  declares: Declaration | undefined;

  around({ adapter, ...setup }: BoundAdapter): BoundAdapter {
    const connect: typeof adapter.connect = async (...given) => {
      const session = await adapter.connect(...given);
      this.declares = { ...adapter.declares, ...session.declares };
      return this.#watched(session);
    };
    return { ...setup, adapter: { ...adapter, connect } };
  }

  #watched<Port extends object>(port: Port): Port {
    const get = (_: object, name: string): unknown => {
      const member = Reflect.get(port, name) as object | undefined;
      if (typeof member !== "function")
        return member && PORTS.includes(name) ? this.#watched(member) : member;
      return (...given: unknown[]): unknown => {
        const call = (): object => Reflect.apply(member, port, given) as object;
        if (name === "guest") return this.#watched(call());
        return MUTATIONS.includes(name) ? this.#decide(call) : call();
      };
    };
    // Over an empty target, since a proxy may not replace the members of a frozen one.
    return new Proxy({}, { get }) as Port;
  }

  async #decide(call: () => unknown): Promise<unknown> {
    const fate = this.next;
    this.next = "answered";
    if (fate === "refused") throw refused("CAPACITY", "The suite refused this request.");
    const reply = await call();
    if (fate === "lost") throw unconfirmed("The suite dropped this reply.");
    return reply;
  }
}
