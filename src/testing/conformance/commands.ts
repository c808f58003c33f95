import { sh as quoted } from "../../api/command/sh.js";
import type { BeachsideError } from "../../contract/errors.js";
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
    title: "takes a string, with values quoted by sh and the rest as options",
    async run(rig) {
      const { box, dir: cwd } = await rig.workplace();
      const line = quoted`printf '[%s]' ${["a b", "$(x)"]} "${"it's"} $V" "$(basename "$PWD")"; cat`;
      const output = await box.exec(line, { cwd, env: { V: "v" }, stdin: "in" });
      expect(output.stdoutText()).toBe(`[a b][$(x)][it's v][${cwd}]in`);
    },
  },
  {
    title: "runs a command as the user that is asked for, or not at all",
    needsPython: true,
    async run(rig) {
      const { box } = await rig.workplace();
      const user = (await box.exec("id -u")).stdoutText().trim();
      expect((await box.exec("id -u", { user })).stdoutText()).toBe(`${user}\n`);
      await refusal(box.exec("id -u", { user: "no-such-user" }), "NOT_FOUND");
      const asRoot = await box.exec("id -u", { user: "root" }).then(
        (output) => output.stdoutText(),
        ({ code, effect }: BeachsideError) => `${code} ${effect}`,
      );
      expect(["0\n", "UNSUPPORTED none"]).toContain(asRoot);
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
    title: "ends every descendant at the deadline, with SIGTERM first, and keeps what it wrote",
    async run(rig) {
      const { box, dir: cwd } = await rig.workplace();
      const escapee = `setsid sh -c 'echo $$ >pid; exec sleep 600'`;
      const script = `trap ': >bye; exit' TERM; ${escapee} & ${until("pid")}; echo up; wait`;
      // On a slow machine the deadline can pass before the script has got going.
      for (let deadlineSeconds = 1; ; deadlineSeconds *= 2) {
        const ending = box.exec(sh(script, { cwd, deadlineSeconds }));
        await expect(ending).rejects.toMatchObject({ code: "TIMEOUT" });
        if ((await ending.catch(({ output }: BeachsideError) => output))?.stdoutText() === "up\n")
          break;
        await box.exec(sh("rm -f pid bye", { cwd }));
      }
      const left = `ls; grep -s '^State:.[^Z]' "/proc/$(cat pid)/status" || :`;
      expect((await box.exec(sh(left, { cwd }))).stdoutText()).toBe("bye\npid\n");
    },
  },
  {
    title: "returns all of a long output when no limit is named",
    async run(rig) {
      const { box } = await rig.workplace();
      const output = await box.exec(["head", "-c", String(2 * MiB), "/dev/zero"]);
      expect([output.stdout.length, output.truncated]).toEqual([2 * MiB, false]);
    },
  },
  {
    title: "waits for a filter that the output passes through",
    async run(rig) {
      const { box } = await rig.workplace();
      const filtered = "exec 1> >(sed s/^/log:/); echo done";
      // Only bash has such filters.
      const script = `command -v bash >/dev/null || exec echo log:done; exec bash -c '${filtered}'`;
      expect((await box.exec(sh(script))).stdoutText()).toBe("log:done\n");
    },
  },
  {
    title: "tells a signal from an exit code, and hides a script from its own search",
    async run(rig) {
      const { box, dir } = await rig.workplace();
      const signalOf = async (script: string): Promise<unknown> =>
        (await box.exec(sh(script), { check: false })).signal;
      expect([await signalOf("kill -9 $$"), await signalOf("exit 137")]).toEqual(["SIGKILL", null]);
      const search = `cat /proc/$$/cmdline /proc/$PPID/cmdline || :; : ${dir}`;
      expect((await box.exec(sh(search))).stdoutText()).not.toContain(dir);
    },
  },
  {
    title: "says that a keyed command was cancelled when it is repeated",
    async run(rig) {
      const { box, dir: cwd } = await rig.workplace();
      const input = sh("echo >>runs; exec sleep 600", { cwd });
      const abort = new AbortController();
      const options = { idempotencyKey: cwd, signal: abort.signal, onAbort: "terminate" } as const;
      const first = box.exec(input, options).catch(({ code }: BeachsideError) => code);
      await box.exec(sh(until("runs"), { cwd }));
      abort.abort();
      expect(await first).toBe("WAIT_ABORTED");
      await expect(box.exec(input, { idempotencyKey: cwd })).rejects.toThrow("cancelled");
      expect(await box.readTextFile(`${cwd}/runs`)).toBe("\n");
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
