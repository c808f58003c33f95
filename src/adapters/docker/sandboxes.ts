import { type Call, createGuest, pageOf, Preserve, type SandboxPort } from "../../adapter.js";
import type { Engine } from "./api.js";
import { checkCreate, create, setUp } from "./create.js";
import { runChecked } from "./exec.js";
import { type DockerSandbox, list, read, recordOf, remove } from "./records.js";
import type { Config } from "./settings.js";
import { deadlineLine, STATE } from "./state.js";
import { transportTo } from "./transport.js";
import { nameOf } from "./wire.js";

const ID = /^[0-9a-f]{12}$/;

/** On a full disk the old file still has its block. Readers ignore what follows the first line. */
const REPLACE = 'umask 0; { echo "$2" >"$1.$$" && mv -f "$1.$$" "$1"; } || echo "$2" 1<>"$1"';

export function sandboxPort(engine: Engine, config: Config): SandboxPort<DockerSandbox> {
  const onDeadlineFile = (
    { containerId }: DockerSandbox,
    [script, ...args]: [string, ...string[]],
    call: Call,
  ): Promise<unknown> =>
    runChecked(
      engine,
      { containerId, script, args: [`${STATE}/deadline`, ...args], asRoot: true },
      call,
    );

  return {
    check: (request, call) => checkCreate(engine, request, call),
    create: (request, call) => create(engine, config, request, call),
    setUp: (sandbox, { env }, call) => setUp(engine, sandbox, env, call),
    find: (submission, call) => read(engine, nameOf(submission), call),
    get: async (id, call) => (ID.test(id) ? read(engine, id, call) : null),

    async list({ labels, ...request }, call) {
      const wanted = Object.entries(labels);
      const matching = (await list(engine, {}, call)).filter(({ spec }) =>
        wanted.every(([key, value]) => spec.labels[key] === value),
      );
      const page = pageOf(matching, request);
      const items: DockerSandbox[] = [];
      for (const { id } of page.items) {
        const record = await read(engine, id, call);
        if (record) items.push(record);
      }
      return { ...page, items };
    },

    planSuspend: () => Preserve.FILESYSTEM,

    async suspend({ containerId }, _preserve, call) {
      await engine.send(`POST /containers/${containerId}/stop`, {}, call);
    },

    async resume({ containerId, nativeState }, call) {
      const action = nativeState === "paused" ? "unpause" : "start";
      await engine.send(`POST /containers/${containerId}/${action}`, {}, call);
    },

    async renew(sandbox, seconds, call) {
      const text = deadlineLine(Date.now() + seconds * 1000);
      await onDeadlineFile(sandbox, [REPLACE, text], call);
      return recordOf(sandbox, { text, modifiedAt: Date.now() });
    },

    async extendLease(sandbox, _lease, call) {
      await onDeadlineFile(sandbox, ['touch -c "$1"'], call);
    },

    destroy: (sandbox, call) => remove(engine, sandbox, call),
    guest: (sandbox) => createGuest(transportTo(engine, sandbox)),
  };
}
