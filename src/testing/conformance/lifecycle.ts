import { randomUUID } from "node:crypto";
import { expect } from "../vitest.js";
import { type Check, collect, eventually, refusal, saved, sh } from "./check.js";

export const lifecycle: readonly Check[] = [
  {
    title: "creates a sandbox that another client can reopen, and confirms its end",
    async run(rig) {
      const box = await rig.create();
      const { sandboxes } = await rig.otherClient();
      const same = await sandboxes.get(saved(box.reference));
      expect([box.state, same.state]).toEqual(["running", "running"]);
      expect(await box.destroy()).toMatchObject({ sandboxId: box.id, state: "deleted" });
      await refusal(same.exec(["true"]), "NOT_FOUND");
      expect((await same.inspect()).state).toBe("deleted");
      await refusal(sandboxes.get(box.reference), "NOT_FOUND");
    },
  },
  {
    title: "gives a submitted create's sandbox to another client",
    async run(rig) {
      const { reference } = await rig.client.sandboxes.submitCreate(rig.input());
      const recovered = await (await rig.otherClient()).recover(saved(reference));
      const box = await rig.own(recovered.continue().then((operation) => operation.wait()));
      expect((await box.exec(["echo", "up"])).stdoutText()).toBe("up\n");
      await rig.release(box);
    },
  },
  {
    title: "refuses a network policy it lacks, and a reference from another scope",
    async run(rig) {
      const { sandboxes } = rig.client;
      expect(await sandboxes.checkCreate(rig.input())).toEqual({ status: "supported" });
      await refusal(rig.create({ network: "no-such-policy" }), "UNSUPPORTED");
      const { box } = await rig.workplace();
      const foreign = { ...box.reference, scope: { account: "someone else's" } };
      await refusal(sandboxes.get(foreign), "INVALID_ARGUMENT");
    },
  },
  {
    title: "runs commands under an allow list, which is part of a keyed create's input",
    needs: ["allowLists"],
    async run(rig) {
      const key = rig.offers.supports.labels ? { idempotencyKey: randomUUID() } : undefined;
      const create = (range: string): ReturnType<typeof rig.create> =>
        rig.own(rig.client.sandboxes.create(rig.input({ network: { allow: [range] } }), key));
      const box = await create("192.0.2.0/24");
      expect((await box.exec(["echo", "up"])).stdoutText()).toBe("up\n");
      if (key) await refusal(create("198.51.100.0/24"), "CONFLICT");
      await rig.release(box);
    },
  },
  {
    title: "keeps labels, and lists and reaps by them",
    needs: ["labels"],
    async run(rig) {
      const labels = { job: `é "${randomUUID()}" &=,` };
      const box = await rig.create({ labels });
      const { box: bystander } = await rig.workplace();
      const { sandboxes } = rig.client;
      expect((await box.inspect()).labels).toEqual({ ...rig.labels, ...labels });
      const listed = async (): Promise<string[]> =>
        (await collect(sandboxes.iterate({ labels }))).map(({ id }) => id);
      await eventually(listed, [box.id]);
      expect(await sandboxes.reap({ labels })).toMatchObject([{ id: box.id, status: "destroyed" }]);
      expect([box.state, (await bystander.inspect()).state]).toEqual(["deleted", "running"]);
    },
  },
  {
    title: "joins a keyed create, until that sandbox is gone",
    needs: ["labels"],
    async run(rig) {
      const key = { idempotencyKey: randomUUID() };
      const { sandboxes } = await rig.otherClient();
      const first = await rig.own(rig.client.sandboxes.create(rig.input(), key));
      expect((await rig.own(sandboxes.create(rig.input(), key))).id).toBe(first.id);
      await refusal(rig.own(sandboxes.create(rig.input({ labels: { a: "b" } }), key)), "CONFLICT");
      await first.writeTextFile("mark", "");
      await rig.release(first);
      const next = await rig.own(rig.client.sandboxes.create(rig.input(), key));
      expect(await next.fileExists("mark")).toBe(false);
      await rig.release(next);
    },
  },
  {
    title: "gives create-time variables to every command, from any client",
    needs: ["env"],
    async run(rig) {
      const env = { FIRST: 'it\'s $HOME\n"é"', SECOND: "kept" };
      const box = await rig.create({ env });
      const same = await (await rig.otherClient()).sandboxes.get(saved(box.reference));
      const script = 'printf "%s|%s" "$FIRST" "$SECOND"';
      const output = await same.exec(sh(script, { env: { SECOND: "replaced" } }));
      expect(output.stdoutText()).toBe(`${env.FIRST}|replaced`);
      await rig.release(box);
    },
  },
  {
    title: "moves the deadline when renewed",
    needs: ["renew"],
    async run(rig) {
      const { box } = await rig.workplace();
      const sooner = await box.renew({ forSeconds: 1800 });
      const later = await box.renew({ forSeconds: 3600 });
      const movedBy = Date.parse(later.expiresAt ?? "") - Date.parse(sooner.expiresAt ?? "");
      expect(movedBy).toBeGreaterThan(1_700_000);
      expect((await box.inspect()).expiresAt).toBe(later.expiresAt);
    },
  },
  {
    title: "keeps files through a suspension, and resumes once for callers that race",
    needs: ["suspend"],
    async run(rig) {
      const box = await rig.create();
      await box.writeTextFile("kept", "still here");
      const states: string[] = [];
      box.subscribe((state) => states.push(state));
      const { state, preserve } = await box.suspend();
      expect(rig.offers.suspension).toContain(preserve);
      await refusal(box.exec(["true"]), "UNAVAILABLE");
      const same = await (await rig.otherClient()).sandboxes.get(saved(box.reference));
      expect(same.state).toBe(state);
      await Promise.all([box.resume(), box.resume()]);
      expect(await same.readTextFile("kept")).toBe("still here");
      expect(states).toEqual(["running", "suspending", state, "resuming", "running"]);
      await rig.release(box);
    },
  },
  {
    title: "hands every caller of getOrCreate the one running sandbox",
    needs: ["labels", "suspend"],
    async run(rig) {
      const key = randomUUID();
      const get = (): ReturnType<typeof rig.create> =>
        rig.own(rig.client.sandboxes.getOrCreate(key, rig.input()));
      const [box, twin] = await Promise.all([get(), get()]);
      await box.suspend();
      const woken = await get();
      expect([twin.id, woken.id, woken.state]).toEqual([box.id, box.id, "running"]);
      await rig.release(box);
    },
  },
];
