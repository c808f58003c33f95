// Commands as people write them.
import { execFileSync, spawnSync } from "node:child_process";
import { chmodSync, mkdirSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { Beachside, sh } from "beachside";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { failure } from "../fleets/support.js";
import { guestOn } from "../guest/support.js";
import { localSetup } from "../support/local.js";

describe("sh", () => {
  it("keeps any value whole, bare or inside quotes and substitutions", () => {
    const value = fc.string({ unit: fc.constantFrom(...Array.from("'\"\\$`(){} *;#!é\na")) });
    const property = fc.property(value, (text) => {
      const line = sh`printf '%s\0' ${text} "<${text}>" '<${text}>' "$(printf %s. ${text})" ${[text, 7]} a#${text} # done`;
      for (const shell of ["bash", "dash"])
        expect(execFileSync(shell, ["-c", line], { encoding: "utf8" }).split("\0")).toEqual([
          text,
          `<${text}>`,
          `<${text}>`,
          `${text}.`,
          text,
          "7",
          `a#${text}`,
          "",
        ]);
    });
    fc.assert(property, { seed: 5, numRuns: 40 });
  });

  it("runs no value in templates that only look as if they nest", () => {
    const value = "$(echo RAN >&2)";
    for (const line of [
      sh`echo $$'\' ${value}`,
      sh`echo \${x%% #*} '{
} ${value}'`,
      sh`echo \${x%%>#*} a[0] .b[${value}] 'c[${value}]' 2>&1 ${value} >&${1}`,
      sh`a=(${value}); ([ -n ${value} ]) && echo "a 2>&1" "\${a[0]}"`,
    ]) {
      const { stdout, stderr } = spawnSync("bash", ["-c", line], { encoding: "utf8" });
      expect([stdout, stderr]).toEqual([expect.stringContaining(value), ""]);
    }
  });

  it("takes its text as written", () => {
    expect(sh`grep '\.ts' \${X} ${[]} \; <<<${"a"}`).toBe("grep '\\.ts' ${X}  \\; <<<'a'");
  });

  it.each([
    () => sh`echo \`cat ${"a"}\``,
    () => sh`echo "$(( ${"a"} + 1 ))"`,
    () => sh`echo \${X:-${"a"}}`,
    () => sh`echo $${"a"}`,
    () => sh`echo "$(case x in x) echo ${"a"};; esac)"`,
    () => sh`true # ${"a"}`,
    () => sh`a[b[0] + ${"a"}]=1`,
    () => sh`a=([0]=1 [${"a"}]=2)`,
    () => sh`echo >& "a ${"a"}"`,
    () => sh`echo "$\
(echo ${"a"})"`,
    () => sh`echo "$$(echo ${"a"})"`,
    () => sh`(true)# ${"a"}`,
    () => sh`true ># ${"a"}`,
    () => sh`echo a\ #'
${"a"}'`,
    () => sh`echo "$[ a[0] + ${"a"} ]"`,
    () => sh`cat <<END
${"a"}
END`,
    () => sh`rm ${undefined as never}`,
    () => sh("ls" as never),
  ])("refuses what it cannot make safe: %s", (write) => {
    expect(write).toThrow(expect.objectContaining({ code: "INVALID_ARGUMENT" }));
  });
});

it("a string runs in bash, and a field given twice is refused", async () => {
  await using client = await Beachside.connect(localSetup());
  await using box = await client.sandboxes.create();
  expect((await box.exec("echo {1..3}")).stdoutText()).toBe("1 2 3\n");
  const twice = await failure(box.exec({ command: "pwd", cwd: "/" }, { cwd: "/tmp" }));
  expect([twice.code, twice.message]).toEqual(["INVALID_ARGUMENT", expect.stringContaining("cwd")]);
});

it("a lone program in a string takes its own signals", async () => {
  await using client = await Beachside.connect(localSetup());
  await using box = await client.sandboxes.create();
  await box.writeTextFile("die", "kill -9 $$");
  const { signal, stderr } = await box.exec("sh die", { check: false });
  expect([signal, stderr.length]).toEqual(["SIGKILL", 0]);

  await box.writeTextFile("serve", `trap 'exit $CODE' HUP; echo up; while :; do sleep 1; done`);
  const server = await box.processes.start({ command: "cd . && CODE=7 sh 'serve'\n" });
  for await (const { text } of server.output()) if (text) break;
  await server.signal("SIGHUP");
  expect((await server.wait()).exitCode).toBe(7);
});

it("an error names memory only when the command's record does", async () => {
  await using client = await Beachside.connect(localSetup());
  await using box = await client.sandboxes.create();
  const killed = async () =>
    (await failure(box.exec("kill -9 $$", { idempotencyKey: "k" }))).message;
  expect(await killed()).toContain("killed by SIGKILL");
  const record = (cause: string) =>
    box.exec(`find /var/lib/beachside /tmp -lname '* ended * 137 *' | while read -r link; do
      ln -sfn "$(readlink "$link" | sed 's/ ended [a-z]* / ended ${cause} /')" "$link"; done`);
  await record("exit");
  expect(await killed()).not.toContain("memory");
  await record("memory");
  expect(await killed()).toContain("ran out of memory");
});

describe.runIf(process.getuid?.() === 0)("another user", () => {
  const script = 'id -un; echo "$USER $A $PATH"';
  const given = { user: "nobody", cwd: "/", env: { A: "it's", PATH: "/usr/bin:/mine" } };

  it("is become directly by root", async () => {
    const { run } = guestOn({ channel: "stdio" });
    expect((await run(script, given)).text).toBe("nobody\nnobody it's /usr/bin:/mine\n");
  });

  it("can open its streams by name", async () => {
    const { run } = guestOn({ channel: "stdio" });
    expect((await run("echo a >/dev/stdout", given)).text).toBe("a\n");
  });

  it("is asked of sudo by anyone else, with no variable among its arguments", async () => {
    const { run, transport, read } = guestOn({ channel: "stdio", uid: 1 });
    const root = dirname(transport.home);
    mkdirSync(`${root}/bin`);
    // A stand-in that changes no user, and resets the PATH as sudo does.
    writeFileSync(
      `${root}/bin/sudo`,
      `#!/bin/sh\necho "$*" >>${transport.home}/asked; shift 5; PATH=/bin exec "$@"`,
    );
    chmodSync(`${root}/bin/sudo`, 0o755);
    transport.variables.PATH = `${root}/bin:${transport.variables.PATH}`;
    expect((await run(script, given)).text).toBe("daemon\nnobody it's /usr/bin:/mine\n");
    expect(read("asked")).toMatch(/^-n -E -u nobody -- /);
    expect(read("asked")).not.toMatch(/it's|mine/);
  });
});
