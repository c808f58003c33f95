import { randomUUID } from "node:crypto";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { ListOptions } from "../../api/options.js";
import type { Listing } from "../../contract/reports.js";
import { Image } from "../../contract/values.js";
import { expect } from "../vitest.js";
import { type Check, eventually, refusal, saved, sh } from "./check.js";

/** Not under the home, where a provider's snapshots would pick it up. */
const MOUNT = "/mnt/data";

async function isListed(
  manager: { list(options: ListOptions): Promise<Listing<{ id: string }>> },
  id: string,
  cursor?: string,
): Promise<boolean> {
  const { items, nextCursor } = await manager.list({ cursor });
  if (items.some((item) => item.id === id)) return true;
  return nextCursor !== undefined && isListed(manager, id, nextCursor);
}

export const storage: readonly Check[] = [
  {
    title: "restores a snapshot twice, as copies that outlive it and its source",
    needs: ["snapshots"],
    async run(rig) {
      const source = await rig.create();
      await source.writeTextFile("state", "captured");
      const taken = await rig.own(source.snapshot());
      expect(rig.offers.snapshots).toContain(taken.capture.preserve);
      expect([taken.snapshot.state, source.state]).toEqual(["ready", "running"]);
      await source.writeTextFile("state", "later", { overwrite: true });
      await rig.release(source);

      const { snapshots } = await rig.otherClient();
      const snapshot = await snapshots.get(saved(taken.snapshot.reference));
      await eventually(() => isListed(snapshots, snapshot.id), true);
      const one = await rig.own(snapshot.restore(rig.input()));
      const two = await rig.own(snapshot.restore(rig.input()));
      await one.writeTextFile("state", "changed", { overwrite: true });
      expect(await two.readTextFile("state")).toBe("captured");
      expect(await one.readTextFile("state")).toBe("changed");
      await rig.release(one, two);
      await snapshot.delete();
      await refusal(taken.snapshot.restore(rig.input()), "NOT_FOUND");
    },
  },
  {
    title: "keeps a volume's files from one sandbox to the next",
    needs: ["volumes"],
    async run(rig) {
      const { volumes } = rig.client;
      const volume = await rig.own(volumes.create({ name: "suite" }));
      await eventually(() => isListed(volumes, volume.id), true);
      const writer = await rig.create({ mounts: [volume.at(MOUNT)] });
      await writer.exec(sh(`echo kept >${MOUNT}/file && sync ${MOUNT}/file`));
      if (!rig.offers.supports.durableVolumes)
        await refusal(writer.destroy({ storage: "require-durable" }), "UNSUPPORTED");
      const { retainedResources } = await writer.destroy({ storage: "allow-unconfirmed" });
      expect(retainedResources).toMatchObject([{ kind: "volume", id: volume.id }]);

      const same = await (await rig.otherClient()).volumes.get(saved(volume.reference));
      const reader = await rig.create({ mounts: [same.at(MOUNT)] });
      expect(await reader.readTextFile(`${MOUNT}/file`)).toBe("kept\n");
      await rig.release(reader);
      await same.delete();
      expect((await volume.inspect()).state).toBe("deleted");
    },
  },
  {
    title: "refuses writes to a read-only mount",
    needs: ["volumes", "readOnlyMounts"],
    async run(rig) {
      const volume = await rig.own(rig.client.volumes.create());
      const box = await rig.create({ mounts: [volume.at(MOUNT, { access: "read-only" })] });
      const output = await box.exec(sh(`test -d ${MOUNT} && ! touch ${MOUNT}/file`), {
        check: false,
      });
      expect(output.exitCode).toBe(0);
      await rig.release(box);
    },
  },
  {
    title: "confines a mount to its subpath",
    needs: ["volumes", "mountSubpaths"],
    async run(rig) {
      const volume = await rig.own(rig.client.volumes.create());
      const part = await rig.create({ mounts: [volume.at(MOUNT, { subpath: "a/b" })] });
      await part.exec(sh(`echo inside >${MOUNT}/file`));
      await rig.release(part);
      const whole = await rig.create({ mounts: [volume.at(MOUNT)] });
      expect(await whole.readTextFile(`${MOUNT}/a/b/file`)).toBe("inside\n");
      await rig.release(whole);
    },
  },
  {
    title: "mounts a volume in a restored sandbox",
    needs: ["snapshots", "volumes", "mountsAtRestore"],
    async run(rig) {
      const volume = await rig.own(rig.client.volumes.create());
      const source = await rig.create();
      const { snapshot } = await rig.own(source.snapshot());
      await rig.release(source);
      const copy = await rig.own(snapshot.restore(rig.input({ mounts: [volume.at(MOUNT)] })));
      expect((await copy.statFile(MOUNT)).type).toBe("directory");
      await rig.release(copy);
    },
  },
  {
    title: "builds a Dockerfile once, however often it is asked to",
    needs: ["imageManagement", "dockerfiles"],
    async run(rig) {
      const directory = await mkdtemp(join(tmpdir(), "beachside-suite-"));
      try {
        await writeFile(join(directory, "mark"), randomUUID());
        await writeFile(join(directory, "Dockerfile"), `FROM ${rig.ociImage}\nCOPY mark /mark\n`);
        const source = Image.dockerfile(directory);
        const { prepared } = await rig.own(rig.client.images.build({ source }));
        const again = await (await rig.otherClient()).images.build({ source });
        expect(again.prepared.id).toBe(prepared.id);
        const box = await rig.create({ environment: Image.prepared(prepared) });
        expect((await box.exec(["echo", "up"])).stdoutText()).toBe("up\n");
        await rig.release(box);
      } finally {
        await rm(directory, { recursive: true });
      }
    },
  },
  {
    title: "builds an image, boots it and deletes it",
    needs: ["imageManagement"],
    async run(rig) {
      const { images } = rig.client;
      const source = Image.oci(rig.ociImage);
      const { prepared, reference } = await rig.own(images.build({ source }));
      expect(reference.ownership).toBe("verified-created");
      await eventually(() => isListed(images, prepared.id), true);
      const box = await rig.create({ environment: Image.prepared(prepared) });
      expect((await box.exec(["echo", "up"])).stdoutText()).toBe("up\n");
      await rig.release(box);
      const image = await images.get(saved(reference));
      await image.delete();
      expect((await image.inspect()).state).toBe("deleted");
    },
  },
];
