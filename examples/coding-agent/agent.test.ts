import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { Beachside } from "beachside";
import { expect, test } from "vitest";
import { localSetup, tempRoot } from "../../tests/support/local.js";
import { firstTurn, nextTurn } from "./agent.js";

const FILES = {
  ".gitignore": "node_modules\n",
  "node_modules/heavy/index.js": "",
  "site/index.html": "<h1>Helo, world</h1>\n",
  "test.sh": 'grep -q "${EXPECTED:?}" site/index.html && echo passed\n',
};

test("an agent fixes and serves a repository, and carries on from a new client", async () => {
  const repository = tempRoot();
  for (const [path, text] of Object.entries(FILES)) {
    mkdirSync(dirname(join(repository, path)), { recursive: true });
    writeFileSync(join(repository, path), text);
  }
  const setup = localSetup();
  {
    await using client = await Beachside.connect(setup);
    expect(await firstTurn(client, repository)).toBe("<h1>Hello, world</h1>\n");
  }

  await using client = await Beachside.connect(setup);
  expect(await nextTurn(client)).toEqual({
    tests: "passed\n",
    log: expect.stringContaining('"GET / HTTP/1.1" 200'),
  });
  const box = await client.sandboxes.getOrCreate("chat-7");
  const uploaded = await box.listFiles("app");
  expect(uploaded.map(({ name }) => name)).toEqual([".gitignore", "site", "test.sh"]);
});
