import { Image } from "beachside";
import { expect, test } from "vitest";
import { applyAndLose, failureOf, fake, throughJson } from "./support.js";

const source = Image.oci("debian:12");

test("a built image can be listed, reopened, booted and deleted, and outlives its sandboxes", async () => {
  const { client, connect, provider } = await fake();
  const { prepared, reference, retainedResources } = await client.images.build({ source });
  expect([reference.ownership, retainedResources]).toEqual(["verified-created", [reference]]);
  await (await client.sandboxes.create({ environment: Image.prepared(prepared) })).destroy();

  const { images } = await connect();
  expect(await images.list({ limit: 10 })).toMatchObject({
    coverage: "scope",
    items: [{ id: prepared.id, reference: { ownership: "unknown" } }],
  });
  const image = await images.get(throughJson(reference));
  expect(await image.inspect()).toMatchObject({ state: "ready", visibility: "private" });
  await images.delete(reference);
  await image.delete();
  expect([image.state, provider.live("image")]).toEqual(["deleted", []]);
  expect(await failureOf(images.get(reference))).toMatchObject({ code: "NOT_FOUND" });
});

test("a build whose reply is lost is found, not repeated", async () => {
  const { client, provider, intercept } = await fake();
  void intercept().then(applyAndLose);
  const { prepared } = await client.images.build({ source });
  expect([provider.live("image").map(({ id }) => id), provider.received]).toEqual([
    [prepared.id],
    ["image.create"],
  ]);
});

test("an image built for a create is reported by destroy, and by the error if the create fails", async () => {
  const { client, provider } = await fake();
  const box = await client.sandboxes.create({ environment: source });
  expect((await box.destroy()).retainedResources).toMatchObject([{ kind: "image", id: "image-1" }]);

  const usual = provider.onMutation;
  provider.onMutation = (mutation) =>
    mutation.kind === "image" ? usual(mutation) : mutation.refuse();
  const error = await failureOf(client.sandboxes.create({ environment: source }));
  expect(error).toMatchObject({ effect: "partial", outcome: { image: { id: "image-3" } } });
});

test("a prepared image from another scope is refused", async () => {
  const { client } = await fake();
  const { prepared } = await client.images.build({ source });
  const foreign = { ...prepared, reference: { ...prepared.reference, scope: { account: "b" } } };
  const error = await failureOf(client.sandboxes.create({ environment: Image.prepared(foreign) }));
  expect(error).toMatchObject({ code: "INVALID_ARGUMENT", effect: "none" });
});

test("await using deletes an image that was built for its sandbox, and no other", async () => {
  const { client, provider } = await fake();
  const environment = Image.oci("python:3.12-slim");
  const { prepared } = await client.images.build({ source: environment });
  {
    await using _own = await client.sandboxes.create({ environment });
    await using _shared = await client.sandboxes.create({ environment: Image.prepared(prepared) });
    expect(provider.live("image")).toHaveLength(2);
  }
  expect(provider.live("image")).toMatchObject([{ id: prepared.id }]);
});
