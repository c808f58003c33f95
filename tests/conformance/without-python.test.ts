import { adapterSuite } from "beachside/adapter/testing";
import { afterAll, vi } from "vitest";
import { Machine } from "../../src/host/index.js";
import { localSetup } from "../support/local.js";
import { CLOUDS, startSimulator } from "../support/providers.js";

const lacking = { guestOnly: true, without: ["processes"] } as const;

for (const name of CLOUDS) {
  const sim = await startSimulator(name, { hidePrograms: ["python3"] });
  afterAll(() => sim.close());
  adapterSuite({ name: `${name}, without Python`, connect: () => sim.adapter(), ...lacking });
}

// A local sandbox has the host's programs, so its scripts are made to look for one that is missing.
const hide = (script: string) => script.replace("-v python3", "-v no-python3");
const { open, run } = Machine.prototype as { open: Function; run: Function };
vi.spyOn(Machine.prototype, "open").mockImplementation(function (this: Machine, script, options) {
  return open.call(this, hide(script), options);
});
vi.spyOn(Machine.prototype, "run").mockImplementation(function (this: Machine, argv, options) {
  const stdin = typeof options?.stdin === "string" ? hide(options.stdin) : options?.stdin;
  return run.call(this, argv, { ...options, stdin });
});
const setup = localSetup();
adapterSuite({ name: "local, without Python", connect: () => setup, ...lacking });
