// Commands as people write them.
import { execFileSync } from "node:child_process";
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

  it("takes its text as written", () => {
    expect(sh`grep '\.ts' \${X} ${[]} \; <<<${"a"}`).toBe("grep '\\.ts' ${X}  \\; <<<'a'");
  });

  it.each([
    () => sh`echo \`cat ${"a"}\``,
    () => sh`echo "$(( ${"a"} + 1 ))"`,
    () => sh`echo \${X:-${"a"}}`,
    () => sh`echo $${"a"}`,
    () => sh`true # ${"a"}`,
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

describe.runIf(process.getuid?.() === 0)("another user", () => {
  const script = 'id -un; echo "$USER $A $PATH"';
  const given = { user: "nobody", cwd: "/", env: { A: "it's", PATH: "/usr/bin:/mine" } };

  it("is become directly by root", async () => {
    const { run } = guestOn({ channel: "stdio" });
    expect((await run(script, given)).text).toBe("nobody\nnobody it's /usr/bin:/mine\n");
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
