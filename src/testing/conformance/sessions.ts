import { expect } from "../vitest.js";
import { type Check, eventually, refusal, saved } from "./check.js";

const needs = ["processes"] as const;

export const sessions: readonly Check[] = [
  {
    title: "keeps a named shell's state for another client, until it exits",
    needs,
    async run(rig) {
      const { box, dir: name } = await rig.workplace();
      const shell = await box.shells.open({ name });
      await shell.run(
        `cd ${name}; word=hi; greet() { echo "$word"; basename "$PWD" >&2; return 3; }`,
      );
      const same = await (await rig.otherClient()).sandboxes.get(saved(box.reference));
      const output = await (await same.shells.open({ name })).run("greet", { check: false });
      expect([output.stdoutText(), output.stderrText(), output.exitCode]).toEqual([
        "hi\n",
        `${name}\n`,
        3,
      ]);
      expect((await shell.run("exit 5", { check: false })).exitCode).toBe(5);
      await refusal(shell.run("true"), "NOT_FOUND");
    },
  },
  {
    title: "keeps an interpreter's variables through an error",
    needs,
    async run(rig) {
      const { box } = await rig.workplace();
      const python = await box.interpreters.open();
      expect(await python.run("x = 20\nprint('set')\n1 / 0")).toMatchObject({
        stdout: "set\n",
        error: { name: "ZeroDivisionError" },
      });
      expect((await python.run("x + 22")).value).toBe("42");
      await python.close();
    },
  },
  {
    title: "starts a named process once, lists it and reads its log",
    needs,
    async run(rig) {
      const { box, dir: name } = await rig.workplace();
      const input = { name, command: "seq 5; exec sleep 600" };
      const [first, second] = await Promise.all([
        box.processes.ensure(input),
        box.processes.ensure(input),
      ]);
      expect(second.id).toBe(first.id);
      await refusal(box.processes.ensure({ name, command: "true" }), "CONFLICT");
      await eventually(() => second.logs({ tailLines: 2 }), "4\n5\n");
      const listed = (await box.processes.list()).filter((each) => each.name === name);
      expect(listed).toMatchObject([{ id: first.id, command: input.command, state: "running" }]);
      await first.terminate();
    },
  },
  {
    title: "stops waiting for a port when its server exits",
    needs,
    async run(rig) {
      const { box } = await rig.workplace();
      const process = await box.processes.start({ command: "echo no config >&2; exit 2" });
      const waiting = box.waitForPort(1, { process, timeoutSeconds: 600 });
      await expect(waiting).rejects.toThrow(/code 2[^]*no config/);
    },
  },
];
