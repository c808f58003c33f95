import type { SandboxHandle } from "beachside";
import { expect, it } from "vitest";
import { connected, refused, sh } from "./support.js";

async function serve(box: SandboxHandle, port: number) {
  await box.processes.start(sh(`echo hello >index.html; exec python3 -m http.server ${port}`));
  await box.waitForPort(port);
}

it("lets nobody reach a server until a preview of its port is asked for", async () => {
  const { sdk, client } = await connected();
  const box = await client.sandboxes.create();
  await serve(box, 3000);
  const visitAll = async () => {
    const routes = await sdk.machines.proxies.list(box.id);
    return Promise.all(routes.map(async ({ domain }) => (await fetch(`http://${domain}`)).text()));
  };
  expect(await visitAll()).toEqual([""]);
  expect(await sdk.machines.get(box.id)).toMatchObject({ ssh: false });

  const preview = await box.preview(3000);
  expect(await box.preview(3000)).toEqual({ access: "public", url: preview.url });
  expect(await (await fetch(preview.url)).text()).toBe("hello\n");
  expect(await visitAll()).toEqual(["", "hello\n"]);

  // Left alone, the default route would have served it all along.
  await sdk.machines.proxies.setPort(box.id, "auto");
  expect(await visitAll()).toEqual(["hello\n", "hello\n"]);
});

it("opens no port of a restored machine, whatever its source had open", async () => {
  const { sdk, client } = await connected();
  const source = await client.sandboxes.create();
  await source.preview(3000);
  const copy = await (await source.snapshot()).snapshot.restore({});
  expect(await sdk.machines.proxies.list(copy.id)).toMatchObject([
    { isDefault: true, portMode: "locked" },
  ]);
});

it.each([
  [{ access: "protected" }, /previews/],
  [{ ports: [8080] }, /preview.ports/],
] as const)("opens no port that the setting %j rules out", async (preview, message) => {
  const { client, sent } = await connected({}, { preview });
  await refused((await client.sandboxes.create()).preview(3000), "UNSUPPORTED", message);
  expect(sent("CreateProxy")).toEqual([]);
});

it("blocks egress, also when another connection finishes the create", async () => {
  const { sim, sdk, client, connect } = await connected({}, { network: "blocked" });
  const heal = sim.inject({ kind: "refuse", status: 403, operation: "SetVmEgressAllow" });
  await expect(client.sandboxes.getOrCreate("a")).rejects.toMatchObject({ effect: "partial" });
  heal();
  const box = await (await connect()).sandboxes.getOrCreate("a");
  expect((await sdk.machines.get(box.id)).egressAllow).toEqual(["none"]);
});

it("gives boxd an allow list, and refuses one that boxd could not keep", async () => {
  const { sim, sdk, client } = await connected({}, { network: "blocked" });
  const listOf = async (allow: string[]) =>
    (await sdk.machines.get((await client.sandboxes.create({ network: { allow } })).id))
      .egressAllow;
  const lists = [["*.b.invalid", "192.0.2.7"], [], ["internet"]];
  expect(await Promise.all(lists.map(listOf))).toEqual([
    ["*.b.invalid", "192.0.2.7/32"],
    ["none"],
    [],
  ]);

  const many = Array.from({ length: 257 }, (_, n) => `h${n}.invalid`);
  await refused(listOf(many), "UNSUPPORTED", /at most 256/);
  for (const range of ["10.1.0.0/16", "2001:db8::/32"])
    await refused(listOf(["internet", range]), "UNSUPPORTED", /public IPv4/);
  expect(sim.resources().sandboxes).toHaveLength(3);
});
