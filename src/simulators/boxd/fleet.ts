import type { Kit } from "../kit/kit.js";
import type { Switches } from "./options.js";
import { Status } from "./protocol.js";
import { Vm, type VmSpec } from "./vm.js";

/** Every machine, in all orgs. */
export class Fleet {
  readonly live = new Map<string, Vm>();
  readonly #byName = new Map<string, Vm>();
  readonly #destroyed = new Map<string, Vm>();
  readonly #kit: Kit;
  readonly #switches: Switches;

  constructor(kit: Kit, switches: Switches) {
    this.#kit = kit;
    this.#switches = switches;
  }

  add(spec: VmSpec): Vm {
    const { maxMachines = Infinity, maxVcpus, agentLagMs, showsDestroyed } = this.#switches;
    const { name, vcpu } = spec;
    if (!/^[a-z][a-z0-9-]{0,62}$/.test(name))
      throw new Status("INVALID_ARGUMENT", `invalid name ${name}`);
    if (![1, 2, 4, 8].includes(vcpu))
      throw new Status("INVALID_ARGUMENT", "vcpu must be 1, 2, 4 or 8");
    if (vcpu > maxVcpus)
      throw new Status("INVALID_ARGUMENT", `${vcpu} vCPU is above the org quota of ${maxVcpus}`);
    if (this.#byName.has(name)) throw new Status("ALREADY_EXISTS", `name ${name} is taken`);
    if (this.live.size >= maxMachines)
      throw new Status("RESOURCE_EXHAUSTED", `VM limit reached (${maxMachines})`);

    const vm: Vm = new Vm(this.#kit, spec, agentLagMs, () => {
      this.live.delete(vm.id);
      this.#byName.delete(name);
      if (showsDestroyed) this.#destroyed.set(vm.id, vm);
    });
    this.live.set(vm.id, vm);
    this.#byName.set(name, vm);
    return vm;
  }

  get(idOrName: string): Vm {
    const vm = this.live.get(idOrName) ?? this.#byName.get(idOrName);
    if (vm) return vm;
    throw new Status("NOT_FOUND", `VM not found: ${idOrName}`);
  }

  /** For reads, which on some servers still show a destroyed machine. */
  read(idOrName: string): Vm {
    return this.#destroyed.get(idOrName) ?? this.get(idOrName);
  }
}
