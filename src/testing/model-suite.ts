import type { SnapshotHandle } from "../api/sandbox/handle.js";
import type { SandboxHandle } from "../api/sandbox/handle.js";
import type { BoundAdapter } from "../contract/adapter.js";
import type { BeachsideError } from "../contract/errors.js";
import { type Path, pathsOf } from "../machines/paths.js";
import { busyState, type Script, scriptsFrom } from "./model/scripts.js";
import { type Stage, type Subject, type SubjectKind, SUBJECTS } from "./model/subjects.js";
import { Tamperer } from "./model/tamper.js";
import { Rig, type SuiteOptions, suiteOptions } from "./rig.js";
import { describe, expect, test } from "./vitest.js";

interface Run<Handle extends { state: string }> {
  readonly kind: SubjectKind;
  readonly subject: Subject<Handle>;
  readonly paths: readonly Path[];
  readonly tamperer: Tamperer;
  /** The client under test, and one that arranges things and says what the provider holds. */
  readonly ours: Stage;
  readonly theirs: Stage;
}

async function play<Handle extends { state: string }>(
  { kind, subject, paths, tamperer, ours, theirs }: Run<Handle>,
  { before: [birth, ...detour], request, fate }: Script,
): Promise<void> {
  const { births, requests } = subject;
  let witness = birth === undefined ? undefined : await (await births[birth]?.(theirs))?.();
  let handle = witness && (await subject.reopen(witness, ours));
  for (const name of fate === "outside" ? [...detour, request] : detour) {
    if (!witness || !handle) continue;
    await requests[name]?.make(witness, theirs);
    expect(await subject.read(handle)).toBeOneOf([...(requests[name]?.leadsTo ?? [])]);
    expect(handle.state).toBe(witness.state);
  }
  if (fate === "outside") return;

  const from = handle?.state ?? "new";
  const busy = busyState(paths, from, request);
  const known = handle;
  const call = known
    ? () => requests[request]?.make(known, ours)
    : await births[request]?.(ours).then((make) => async () => (handle = await make()));
  const shown = [from];
  const stopListening = ours.client.on("transition", (t) => t.kind === kind && shown.push(t.to));
  tamperer.next = fate;
  const error = await call?.()?.then(
    () => undefined,
    (thrown: BeachsideError) => thrown,
  );
  stopListening();
  tamperer.next = "answered";

  const leadsTo = known ? (requests[request]?.leadsTo ?? [from]) : [subject.born];
  // Ending what has already ended succeeds, although the chart has no transition for it.
  const isMoot = leadsTo.includes(from) && ["deleted", "exited"].includes(from);
  const succeeds = busy !== undefined && fate !== "refused";
  if (succeeds && error) throw error;
  if (!succeeds && !(isMoot && !error)) expect(error).toMatchObject({ effect: "none" });
  if (succeeds) expect(shown).toContain(busy);
  if (!handle) return;
  expect(handle.state).toBeOneOf(succeeds ? [...leadsTo] : [from]);
  witness ??= await subject.reopen(handle, theirs);
  expect(await subject.read(witness)).toBe(handle.state);
  await subject.end?.(witness);
}

async function playAll<Handle extends { state: string }>(
  settings: SuiteOptions,
  kind: SubjectKind,
  subject: Subject<Handle>,
): Promise<number> {
  const tamperer = new Tamperer();
  await using lasting = await Rig.open(settings);
  const client = await lasting.otherClient((setup) => tamperer.around(setup));
  let source: Promise<SandboxHandle> | undefined;
  let snapshot: Promise<SnapshotHandle> | undefined;
  const origins: Pick<Stage, "source" | "snapshot"> = {
    source: () => (source ??= lasting.create()),
    snapshot: () =>
      (snapshot ??= origins
        .source()
        .then(async (box) => (await lasting.own(box.snapshot())).snapshot)),
  };
  const paths = pathsOf(kind, { adapter: tamperer.declares && { declares: tamperer.declares } });
  const scripts = scriptsFrom(paths, subject);
  for (const script of scripts) {
    // Each path's resources go before the next begins, to stay within a small quota.
    await using rig = await Rig.open(settings);
    const ours = { ...origins, rig, client };
    const theirs = { ...origins, rig, client: rig.client };
    await play({ kind, subject, paths, tamperer, ours, theirs }, script).catch((error: Error) => {
      error.message = `On the path "${script.title}": ${error.message}`;
      throw error;
    });
  }
  return scripts.length;
}

/**
 * Registers tests with vitest that take the paths of each statechart through an adapter, as far as
 * it declares them: every request in every settled state, answered, refused and with its reply lost,
 * and every change that another client can make. They make real resources, and remove them.
 */
export function modelSuite(adapter: BoundAdapter | SuiteOptions): void {
  const settings = suiteOptions(adapter);
  const timeout = (settings.timeoutSeconds ?? 3600) * 1000;
  describe(`${settings.name} on generated paths`, { timeout }, () => {
    for (const kind of Object.keys(SUBJECTS) as SubjectKind[]) {
      test(`follows the ${kind} chart`, async (context) => {
        const played = await playAll(settings, kind, SUBJECTS[kind] as Subject<{ state: string }>);
        await context.annotate(played > 0 ? `${played} paths` : `It declares no ${kind}.`);
      });
    }
  });
}
