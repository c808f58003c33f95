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
      const script = `(: >born; ${until("go")}; : >survived) & wait`;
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
    needs: ["previews"],
    async run(rig) {
      const { box, dir: cwd } = await rig.workplace();
      const port =
        rig.settings.previewPort ?? 20_000 + (Number.parseInt(cwd.slice(-4), 16) % 10_000);
      const { url, headers, access } = await box.preview(port);
      await box.exec(
        sh(`echo served >page; python3 -m http.server ${port} & echo $! >pid`, { cwd }),
      );
      await box.waitForPort(port);
      expect(rig.offers.previews).toContain(access);
      const page = new URL(url);
      page.pathname = `${page.pathname.replace(/\/$/, "")}/page`;
      const reply = await fetch(page, { headers, redirect: "manual" });
      expect(await reply.text()).toBe("served\n");
      await box.exec(sh('kill "$(cat pid)"', { cwd }));
    },
  },
];
