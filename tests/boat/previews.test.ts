import { expect, test } from "vitest";
import { connected, refusal, sh } from "./support.js";

async function serving(...setup: Parameters<typeof connected>) {
  const world = await connected(...setup);
  const box = await world.client.sandboxes.create();
  await box.processes.start(sh("echo hello >page; exec python3 -m http.server -b 127.0.0.1 8000"));
  await box.waitForPort(8000);
  return { ...world, box };
}

test("a protected preview opens with its headers, with no redirect, and not without", async () => {
  const { box, bodies } = await serving();
  const { access, url, headers = {} } = await box.preview(8000);
  const page = new URL("page", url);
  expect(await (await fetch(page, { headers, redirect: "error" })).text()).toBe("hello\n");
  expect([access, (await fetch(page)).status]).toEqual(["protected", 401]);
  expect(bodies("POST /sandboxes/:id/host")).toMatchObject([{ localhost: true }]);
});

test("a public preview opens for anyone, and is never passed off as protected", async () => {
  const { box, connect } = await serving({}, { preview: { access: "public" } });
  const { access, url } = await box.preview(8000);
  expect([access, await (await fetch(new URL("page", url))).text()]).toEqual(["public", "hello\n"]);
  const same = await (await connect()).sandboxes.get(box.reference);
  await refusal(same.preview(8000), "CONFLICT", /already public/);
});

test("a port that Boat reserves is refused", async () => {
  const box = await (await connected()).client.sandboxes.create();
  await refusal(box.preview(22), "INVALID_ARGUMENT", /reserved/);
});
