// What a coding agent does in its workspace, with the model's choices written out.
import { type BeachsideClient, type SandboxHandle, sh } from "beachside";

const WEB = { name: "web", command: "python3 -m http.server 8000 --directory site", cwd: "app" };

/** The first turn: get the repository, find the failing test, fix it and show the result. */
export async function firstTurn(client: BeachsideClient, repository: string): Promise<string> {
  const onCreate = (fresh: SandboxHandle): Promise<void> =>
    fresh.uploadDirectory(repository, "app", { gitignore: true });
  const box = await client.sandboxes.getOrCreate("chat-7", {}, { onCreate });

  const shell = await box.shells.open({ name: "main" });
  await shell.run(sh`cd app && export EXPECTED=${"Hello, world"}`);
  const tests = await shell.run("sh test.sh", { check: false });
  if (tests.exitCode !== 0) {
    await box.editFile("app/site/index.html", { find: "Helo", replace: "Hello" });
    await shell.run("sh test.sh");
  }

  const server = await box.processes.ensure(WEB);
  await box.waitForPort(8000, { process: server });
  await using forward = await box.forwardPort(8000);
  return await (await fetch(forward.url)).text();
}

/** A later turn, in any process. The files, the shell and the server are as they were left. */
export async function nextTurn(client: BeachsideClient): Promise<{ tests: string; log: string }> {
  const box = await client.sandboxes.getOrCreate("chat-7");
  const shell = await box.shells.open({ name: "main" });
  const server = await box.processes.ensure(WEB);
  return {
    tests: (await shell.run("sh test.sh")).stdoutText(),
    log: await server.logs({ tailLines: 50 }),
  };
}
