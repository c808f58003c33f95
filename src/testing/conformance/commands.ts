import { expect } from "../vitest.js";
import { type Check, eventually, pattern, refusal, saved, sh, until } from "./check.js";

const MiB = 1024 * 1024;

export const commands: readonly Check[] = [
  {
    title: "runs a script that ends in a here-document or a comment",
    async run(rig) {
      const { box } = await rig.workplace();
      for (const script of ["cat <<'EOF'\nhi\nEOF", "echo hi # note"])
        expect((await box.exec(sh(script))).stdoutText()).toBe("hi\n");
    },
  },
  {
    title: "keeps arguments whole, and output exact and apart",
    async run(rig) {
      const { box } = await rig.workplace();
      const words = await box.exec(["printf", "[%s]", "a b", "", "it's", "$HOME", "*", "é\n"]);
      expect(words.stdoutText()).toBe("[a b][][it's][$HOME][*][é\n]");
      const bytes = await box.exec(sh("printf '\\377\\000\\376'; printf '\\r\\n\\200' >&2"));
      expect([[...bytes.stdout], [...bytes.stderr]]).toEqual([
        [255, 0, 254],
        [13, 10, 128],
      ]);
    },
  },
  {
    title: "passes on the directory, variables and input",
    async run(rig) {
      const { box, dir } = await rig.workplace();
      const env = { VALUE: " $(x) 'ü'\n" };
      const script = 'printf "%s|%s|" "${PWD#"$HOME"/}" "$VALUE"; cat';
      const output = await box.exec(sh(script, { cwd: dir, env, stdin: "in\r\n" }));
      expect(output.stdoutText()).toBe(`${dir}|${env.VALUE}|in\r\n`);
      await refusal(box.exec({ command: ["true"], cwd: `${dir}/missing` }), "NOT_FOUND");
    },
  },
  {
    title: "takes a mebibyte of input and a long script",
    async run(rig) {
      const { box } = await rig.workplace();
      const stdin = pattern(MiB);
      expect(stdin.equals((await box.exec({ command: ["cat"], stdin })).stdout)).toBe(true);
      const script = `${"# padding\n".repeat(21_000)}echo ran`;
      expect((await box.exec(sh(script))).stdoutText()).toBe("ran\n");
    },
  },
  {
    title: "reports a nonzero exit with its output",
    async run(rig) {
      const { box } = await rig.workplace();
      await expect(box.exec(sh("exit 3"))).rejects.toMatchObject({
        code: "NONZERO_EXIT",
        effect: "applied",
        output: { exitCode: 3 },
      });
      expect((await box.exec(["no-such-program"], { check: false })).exitCode).toBe(127);
    },
  },
  {
    title: "keeps the start or the end of output that is over the limit",
    async run(rig) {
      const { box } = await rig.workplace();
      const limited = (keep: "start" | "end"): Promise<[string, boolean]> =>
        box
          .exec(sh("seq 100000", { maxOutputBytes: 7, keep }))
          .then((output) => [output.stdoutText(), output.truncated]);
      expect(await limited("start")).toEqual(["1\n2\n3\n4", true]);
      expect(await limited("end")).toEqual(["100000\n", true]);
    },
  },
  {
    title: "returns without waiting for a background child, which lives on",
    async run(rig) {
      const { box, dir: cwd } = await rig.workplace();
      const output = await box.exec(sh(`(${until("go")}; echo late; : >alive) & echo up`, { cwd }));
      expect(output.stdoutText()).toBe("up\n");
      await box.writeTextFile(`${cwd}/go`, "");
      await eventually(() => box.fileExists(`${cwd}/alive`), true);
    },
  },
  {
    title: "kills the whole group at the deadline, and keeps what it wrote",
    async run(rig) {
      const { box, dir: cwd } = await rig.workplace();
      const script = `echo before; (${until("go")}; : >survived) & wait`;
      await expect(box.exec(sh(script, { cwd, deadlineSeconds: 2 }))).rejects.toMatchObject({
        code: "TIMEOUT",
        output: { stdout: new TextEncoder().encode("before\n") },
      });
      expect((await box.exec(sh(": >go; sleep 0.5; ls", { cwd }))).stdoutText()).toBe("go\n");
    },
  },
  {
    title: "gives a submitted command's result to another client",
    async run(rig) {
      const { box, dir: cwd } = await rig.workplace();
      const submitted = await box.submitExec(sh(`${until("go")}; echo done`, { cwd }));
      const recovered = await (await rig.otherClient()).recover(saved(submitted.reference));
      expect(await recovered.observe()).toBeNull();
      await box.writeTextFile(`${cwd}/go`, "");
      expect((await recovered.wait()).stdoutText()).toBe("done\n");
    },
  },
  {
    title: "runs a keyed command once, whoever repeats it",
    async run(rig) {
      const { box, dir: cwd } = await rig.workplace();
      const same = await (await rig.otherClient()).sandboxes.get(saved(box.reference));
      const input = sh("echo x >>runs; cat runs", { cwd });
      const key = { idempotencyKey: cwd };
      const racing = await Promise.all([box.exec(input, key), same.exec(input, key)]);
      const outputs = [...racing, await box.exec(input, key)];
      expect(outputs.map((output) => output.stdoutText())).toEqual(["x\n", "x\n", "x\n"]);
      await refusal(box.exec(["true"], key), "CONFLICT");
    },
  },
];
