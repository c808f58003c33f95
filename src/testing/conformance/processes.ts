import { expect } from "../vitest.js";
import { type Check, collect, eventually, pattern, saved, sh, until } from "./check.js";

const needs = ["processes"] as const;

export const processes: readonly Check[] = [
  {
    title: "calls onOutput while the command still runs",
    needs,
    async run(rig) {
      const { box, dir: cwd } = await rig.workplace();
      const heard = { stdout: "", stderr: "" };
      const output = await box.exec(sh(`echo o; echo e >&2; ${until("go")}`, { cwd }), {
        async onOutput({ stream, text }) {
          heard[stream] += text;
          if (heard.stdout && heard.stderr)
            await box.writeTextFile(`${cwd}/go`, "", { overwrite: true });
        },
      });
      expect(heard).toEqual({ stdout: "o\n", stderr: "e\n" });
      expect([output.stdoutText(), output.stderrText()]).toEqual(["o\n", "e\n"]);
    },
  },
  {
    title: "gives the same result with and without onOutput, and one key joins the two",
    needs,
    async run(rig) {
      const { box, dir: cwd } = await rig.workplace();
      const script = "echo >>runs; head -c 5000 /dev/zero; sleep 0.1; readlink /proc/self/fd/0 >&2";
      const input = sh(script, { cwd, maxOutputBytes: 1000 });
      let heard = "";
      const onOutput = ({ stream, text }: { stream: string; text: string }): unknown =>
        stream === "stderr" && (heard += text);
      const [a, b] = [{ idempotencyKey: `${cwd} a` }, { idempotencyKey: `${cwd} b` }];
      for (const options of [{ ...a, onOutput }, a, b, { ...b, onOutput }]) {
        const output = await box.exec(input, options);
        expect([output.stdout.length, output.stderrText()]).toEqual([990, "/dev/null\n"]);
      }
      expect([heard, await box.readTextFile(`${cwd}/runs`)]).toEqual([
        "/dev/null\n/dev/null\n",
        "\n\n",
      ]);
    },
  },
  {
    title: "sends a process each signal",
    needs,
    async run(rig) {
      const { box } = await rig.workplace();
      const names = ["SIGHUP", "SIGINT", "SIGQUIT", "SIGUSR1", "SIGUSR2", "SIGTERM"] as const;
      const traps = names.map((name) => `trap 'echo ${name}' ${name.slice(3)}`).join("; ");
      const { command } = sh(`${traps}; echo ready; while :; do read -r _; done`);
      const job = await box.processes.start({ command, stdin: "pipe" });
      const heard: string[] = [];
      for await (const { text } of job.output()) {
        // A shell may run a trap only once its `read` has returned.
        await job.signal(names[heard.push(text) - 1] ?? "SIGKILL");
        if (heard.length <= names.length) await job.write("\n");
      }
      expect(heard).toEqual(["ready", ...names].map((name) => `${name}\n`));
    },
  },
  {
    title: "passes a terminal a line that is longer than it can edit",
    needs,
    async run(rig) {
      const { box, dir: cwd } = await rig.workplace();
      const { command } = sh(`${until("go")}; read -r line; echo "\${#line}" >length`);
      const terminal = await box.terminals.start({ command, cwd, columns: 80, rows: 24 });
      await terminal.write(`${"x".repeat(9000)}\n`);
      await box.writeTextFile(`${cwd}/go`, "");
      await terminal.wait();
      expect(await box.readTextFile(`${cwd}/length`)).toBe("9000\n");
    },
  },
  {
    title: "pipes exact bytes through a process",
    needs,
    async run(rig) {
      const { box } = await rig.workplace();
      const cat = await box.processes.start({
        command: ["cat"],
        stdin: "pipe",
        output: { mode: "stream", format: "bytes" },
      });
      const bytes = pattern(300_000);
      await cat.write(bytes.subarray(0, 10));
      await cat.write(bytes.subarray(10));
      await cat.closeStdin();
      const chunks = await collect(cat.output());
      expect(Buffer.concat(chunks.map((chunk) => chunk.bytes)).equals(bytes)).toBe(true);
      expect(await cat.wait()).toEqual({ exitCode: 0, outputComplete: true });
    },
  },
  {
    title: "terminates a process with its children",
    needs,
    async run(rig) {
      const { box, dir: cwd } = await rig.workplace();
      const script = `setsid sh -c ': >born; ${until("go")}; : >survived' & wait`;
      const parent = await box.processes.start({ command: sh(script).command, cwd });
      await eventually(() => box.fileExists(`${cwd}/born`), true);
      await parent.terminate();
      expect((await parent.wait()).exitCode).toBe(143);
      expect((await box.exec(sh(": >go; sleep 0.5; ls", { cwd }))).stdoutText()).toBe("born\ngo\n");
    },
  },
  {
    title: "reopens a process from another client, with its output and exit code",
    needs,
    async run(rig) {
      const { box, dir: cwd } = await rig.workplace();
      const { command } = sh(`echo a; ${until("go")}; echo b; exit 3`);
      const first = await box.processes.start({ command, cwd });
      await first.disconnect();
      await box.writeTextFile(`${cwd}/go`, "");
      const same = await (await rig.otherClient()).sandboxes.get(saved(box.reference));
      const again = await same.processes.reopen(saved(first.reference()), { from: "start" });
      expect((await again.wait()).exitCode).toBe(3);
      expect((await collect(again.output())).map(({ text }) => text).join("")).toBe("a\nb\n");
    },
  },
  {
    title: "runs a terminal that can be resized",
    needs,
    async run(rig) {
      const { box } = await rig.workplace();
      const { command } = sh("stty -echo; stty size; read -r line; stty size");
      const terminal = await box.terminals.start({ command, columns: 80, rows: 24 });
      let screen = "";
      for await (const { bytes } of terminal.output()) {
        screen += Buffer.from(bytes).toString();
        if (screen !== "24 80\r\n") continue;
        await terminal.resize({ columns: 132, rows: 50 });
        await terminal.write("\n");
      }
      expect(screen).toBe("24 80\r\n50 132\r\n");
    },
  },
  {
    title: "serves a port through a preview",
    needs: ["previews", "processes"],
    async run(rig) {
      const { box, dir: cwd } = await rig.workplace();
      const port =
        rig.settings.previewPort ?? 20_000 + (Number.parseInt(cwd.slice(-4), 16) % 10_000);
      const { url, headers, access } = await box.preview(port);
      const { command } = sh(`echo served >page; exec python3 -m http.server ${port}`);
      const server = await box.processes.start({ command, cwd });
      await box.waitForPort(port);
      expect(rig.offers.previews).toContain(access);
      const page = new URL(url);
      page.pathname = `${page.pathname.replace(/\/$/, "")}/page`;
      const reply = await fetch(page, { headers, redirect: "manual" });
      expect(await reply.text()).toBe("served\n");
      await server.terminate();
    },
  },
];
