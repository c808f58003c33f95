import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { Image } from "beachside";
import { unpackTar } from "modern-tar";
import { expect, onTestFinished, test } from "vitest";
import { readDockerfile } from "../../src/transfers/build/context.js";

const TREE = [".env", "a.md", "b c.txt", "docs/a.md", "docs/keep/é.md", "src/main.py", "src/x.pyc"];

function project(files: Record<string, string>) {
  const root = fs.mkdtempSync(join(tmpdir(), "beachside-context-"));
  onTestFinished(() => fs.rmSync(root, { recursive: true }));
  for (const [path, text] of Object.entries({
    ...Object.fromEntries(TREE.map((it) => [it, it])),
    ...files,
  })) {
    fs.mkdirSync(dirname(join(root, path)), { recursive: true });
    fs.writeFileSync(join(root, path), text);
  }
  return root;
}

async function sent(files: Record<string, string>) {
  const { context } = await readDockerfile(Image.dockerfile(project(files)));
  const entries = context ? await unpackTar(context) : [];
  return entries.map(({ header }) => header.name).filter((name) => TREE.includes(name));
}

test.each([
  ["RUN true", []],
  ["COPY . /app", TREE],
  ["copy --chown=1:1 ./src/ \\\r\n  # why\r\n  *.md /app/", ["a.md", "src/main.py", "src/x.pyc"]],
  ['ADD ["b c.txt", "docs/keep", "/app/"]', ["b c.txt", "docs/keep/é.md"]],
  ["COPY --from=other /src /src\nADD https://example.invalid/a.md /", []],
  ["COPY $WHAT /app", TREE],
  ["RUN --mount=type=cache,target=/c true", []],
  ["RUN --mount=target=/c true", TREE],
])("for %j the context is %j", async (steps, expected) => {
  expect(await sent({ Dockerfile: `\uFEFFFROM a:1\r\n${steps}\r\n` })).toEqual(expected);
});

test.each([
  ["*.md", ["a.md"]],
  ["\uFEFF.env\r\n# src\r\n **/*.pyc \r\n", [".env", "src/x.pyc"]],
  ["./docs/\n!docs/keep", ["docs/a.md"]],
  ["*\n!src/*.py\n!**/é.md", [".env", "a.md", "b c.txt", "docs/a.md", "src/x.pyc"]],
  ["!a.md\n*.md\nSRC", ["a.md"]],
])("the .dockerignore %j leaves out %j", async (lines, left) => {
  const files = { Dockerfile: "FROM a:1\nCOPY . /app", ".dockerignore": lines };
  expect(await sent(files)).toEqual(TREE.filter((path) => !left.includes(path)));
});

test("a Dockerfile's own ignore file wins", async () => {
  const ignores = { ".dockerignore": "*", "Dockerfile.dockerignore": "*.pyc\n*/*.pyc" };
  expect(await sent({ Dockerfile: "FROM a:1\nCOPY src /", ...ignores })).toEqual(["src/main.py"]);
});

test("links stay links, and only contents and modes change the digest", async () => {
  const root = project({ Dockerfile: "FROM a:1\nCOPY src /app" });
  fs.symlinkSync("../.env", join(root, "src/link"));
  const read = () => readDockerfile(Image.dockerfile(join(root, "Dockerfile")));
  const first = await read();
  const link = (await unpackTar(first.context!)).find(({ header }) => header.name === "src/link");
  expect(link?.header).toMatchObject({ type: "symlink", linkname: "../.env", size: 0 });

  fs.utimesSync(join(root, "src/main.py"), 1, 1);
  fs.writeFileSync(join(root, "a.md"), "not copied");
  expect((await read()).digest).toBe(first.digest);
  fs.chmodSync(join(root, "src/main.py"), 0o711);
  expect((await read()).digest).not.toBe(first.digest);
});

test("a missing file, another kind of file and an oversized context are named", async () => {
  const root = project({ Dockerfile: "FROM a:1\nCOPY . /" });
  const refusal = (path: string, message: string) =>
    expect(readDockerfile(Image.dockerfile(join(root, path)))).rejects.toMatchObject({
      code: "INVALID_ARGUMENT",
      message: expect.stringContaining(message),
    });
  await refusal("docs", "Dockerfile'");
  await refusal("a.md", "no FROM line");
  fs.truncateSync(join(root, "src/x.pyc"), 2 ** 30);
  await refusal(".", "x.pyc. List what");
});
