import * as z from "zod";
import type { HostMount } from "../../host/index.js";
import { Refusal } from "../kit/http.js";
import type { Account } from "./account.js";
import type { Cloud } from "./cloud.js";
import { checkAllowLists } from "./network.js";
import { buildInfoOf, type SandboxRecord, type VolumeMount } from "./records.js";
import type { Sandbox } from "./sandbox.js";
import type { Snapshot } from "./snapshots.js";

export const GUEST_HOME = "/home/daytona";
export const LONGEST_ARCHIVE_MINUTES = 30 * 24 * 60;

const UNSAFE_NAME = /<[^>]*>|:\/\/|www\.|\b(data|tel|mailto|javascript):|\p{Cc}/iu;
const UNSAFE_MOUNT_PATH =
  /^\/$|\/\/|\/\.\.?(\/|$)|^\/(proc|sys|dev|boot|etc|s?bin|lib|lib64)(\/|$)/;

const strings = z.record(z.string(), z.string());
const count = z.int().min(0);

/** Minutes, up to a century. */
export const minutesSchema = count.max(100 * 365 * 24 * 60);

const mountSchema = z.object({
  volumeId: z.string(),
  mountPath: z
    .string()
    .refine((path) => path.startsWith("/") && !UNSAFE_MOUNT_PATH.test(path), "Invalid mount path"),
  subpath: z
    .string()
    .refine((path) => !/^\/|\.\.|\/\//.test(path), "Invalid subpath")
    .optional(),
});

export const createSchema = z.object({
  name: z
    .string()
    .refine((name) => !UNSAFE_NAME.test(name), "must not contain HTML, URLs or control characters")
    .optional(),
  snapshot: z.string().trim().optional(),
  buildInfo: z.object({ dockerfileContent: z.string() }).optional(),
  cpu: count.optional(),
  memory: count.optional(),
  disk: count.optional(),
  target: z.string().optional(),
  user: z.string().default("daytona"),
  env: strings.default({}),
  labels: strings.default({}),
  public: z.boolean().default(false),
  networkBlockAll: z.boolean().default(false),
  networkAllowList: z.string().optional(),
  domainAllowList: z.string().optional(),
  ttlMinutes: minutesSchema.default(0),
  autoStopInterval: minutesSchema.optional(),
  autoPauseInterval: minutesSchema.optional(),
  autoArchiveInterval: minutesSchema.default(7 * 24 * 60),
  autoDeleteInterval: z.int().default(-1),
  volumes: z.array(mountSchema).default([]),
});

type CreateBody = z.output<typeof createSchema>;

/** Checks everything, then stores the sandbox. `boot` sets it on its way. */
export function createSandbox(
  cloud: Cloud,
  body: CreateBody,
): { sandbox: Sandbox; boot: () => void } {
  const { kit, account, sandboxes, snapshots } = cloud;
  const target = account.region(body.target);
  const snapshot = snapshotFor(cloud, body, target);
  const mounts = body.volumes.map((mount) => resolveMount(cloud, mount));
  const record = recordFor(
    account,
    body,
    target,
    snapshot,
    mounts.map(({ shown }) => shown),
  );
  checkIntervals(record);
  checkAllowLists(account, record);
  account.checkSize(record);
  account.checkLasting(record.autoDeleteInterval);
  sandboxes.checkQuota();
  if (sandboxes.hasName(record.name)) {
    throw new Refusal(409, `Sandbox with name ${record.name} already exists`);
  }

  const env = { ...snapshot?.contents?.env, ...body.env };
  const machine = kit.guests.create({
    home: GUEST_HOME,
    env,
    mounts: mounts.map(({ host }) => host),
  });
  const sandbox = sandboxes.add({ record, machine, env });
  const boot = (): void => {
    if (!snapshot) return build(account, sandbox);
    const loading = snapshots.load(snapshot, machine);
    const isPlain = body.user === "daytona" && mounts.length + Object.keys(body.env).length === 0;
    if (isPlain && !loading && snapshots.claimWarm(snapshot, target)) {
      // A sandbox from a warm pool gets some of the create's settings, and is not known to get its
      // lifetime.
      return sandbox.update({ state: "started", autoDestroyAt: undefined });
    }
    const failure = account.startFailure();
    sandbox.move(["creating"], "started", async () => {
      await loading;
      if (failure) throw failure;
    });
  };
  return { sandbox, boot };
}

/** When a lifetime of this many minutes, counted from now, ends. 0 asks for none. */
export function deadlineFor({ kit, switches }: Account, minutes: number): string | undefined {
  const { maxTtlMinutes = Infinity, ttlAboveMax } = switches;
  if (minutes > maxTtlMinutes && ttlAboveMax === "refuse") {
    throw new Refusal(400, `TTL exceeds the organization's maximum of ${maxTtlMinutes} minutes`);
  }
  const granted = Math.min(minutes || Infinity, maxTtlMinutes);
  return granted === Infinity ? undefined : kit.clock.iso(granted * 60_000);
}

export function checkIntervals(record: SandboxRecord): void {
  if (record.autoPauseInterval === 0) return;
  if (record.sandboxClass === "container") {
    throw new Refusal(400, "Auto-pause is not supported for this sandbox class");
  }
  if (record.autoStopInterval > 0 || record.autoDeleteInterval === 0) {
    throw new Refusal(400, "Auto-pause cannot be combined with auto-stop or an ephemeral sandbox");
  }
}

function build(account: Account, sandbox: Sandbox): void {
  const fails = account.fails("build");
  sandbox.move(["pending_build", "building_snapshot"], "started", () => {
    if (fails) throw new Error("The image could not be built");
  });
}

function snapshotFor({ snapshots }: Cloud, body: CreateBody, target: string): Snapshot | undefined {
  if (body.buildInfo) {
    if (!body.snapshot) return undefined;
    throw new Refusal(400, "Cannot specify a snapshot when using a build info entry");
  }
  if (body.cpu || body.memory || body.disk) {
    throw new Refusal(400, "Cannot specify Sandbox resources when using a snapshot");
  }
  const wanted = body.snapshot || "daytona-small";
  const snapshot = snapshots.find(wanted);
  if (!snapshot) throw new Refusal(400, `Snapshot ${wanted} not found`);
  const { state, regionIds } = snapshot.record;
  if (state !== "active") throw new Refusal(400, `Snapshot ${wanted} is ${state}`);
  if (!regionIds.includes(target)) {
    throw new Refusal(400, `Snapshot ${wanted} is not available in region ${target}`);
  }
  return snapshot;
}

function resolveMount(
  { volumes }: Cloud,
  mount: VolumeMount,
): { shown: VolumeMount; host: HostMount } {
  const { record, directory } = volumes.all.get(mount.volumeId) ?? volumes.named(mount.volumeId);
  if (record.state !== "ready") {
    throw new Refusal(400, `Volume ${record.name} is not ready. Current state: ${record.state}`);
  }
  return {
    shown: { ...mount, volumeId: record.id },
    host: { source: directory, subpath: mount.subpath || undefined, path: mount.mountPath },
  };
}

function recordFor(
  account: Account,
  body: CreateBody,
  target: string,
  snapshot: Snapshot | undefined,
  volumes: readonly VolumeMount[],
): SandboxRecord {
  const id = crypto.randomUUID();
  const now = account.kit.clock.iso();
  const sandboxClass = snapshot?.record.sandboxClass ?? "container";
  return {
    id,
    organizationId: account.id,
    name: body.name || id,
    target,
    snapshot: snapshot?.record.name,
    buildInfo: body.buildInfo && buildInfoOf(body.buildInfo.dockerfileContent, now),
    sandboxClass,
    user: body.user,
    env: body.env,
    labels: body.labels,
    public: body.public,
    networkBlockAll: body.networkBlockAll,
    networkAllowList: body.networkAllowList,
    domainAllowList: body.domainAllowList,
    cpu: snapshot?.record.cpu ?? (body.cpu || 1),
    gpu: 0,
    memory: snapshot?.record.mem ?? (body.memory || 1),
    disk: snapshot?.record.disk ?? (body.disk || 3),
    volumes,
    state: snapshot ? "creating" : "pending_build",
    desiredState: "started",
    recoverable: false,
    ...idleIntervals(account, body, sandboxClass === "linux-vm" && body.autoDeleteInterval !== 0),
    autoArchiveInterval: body.autoArchiveInterval || LONGEST_ARCHIVE_MINUTES,
    autoDeleteInterval: body.autoDeleteInterval,
    autoDestroyAt: deadlineFor(account, body.ttlMinutes),
    createdAt: now,
    updatedAt: now,
    lastActivityAt: now,
  };
}

function idleIntervals(
  { switches }: Account,
  { autoStopInterval: stop, autoPauseInterval: pause }: CreateBody,
  mayPause: boolean,
): Pick<SandboxRecord, "autoStopInterval" | "autoPauseInterval"> {
  if (mayPause && pause === undefined && !stop) {
    return {
      autoStopInterval: 0,
      autoPauseInterval: stop === 0 ? switches.vmAutoPauseMinutes : 60,
    };
  }
  return { autoStopInterval: stop ?? (pause ? 0 : 15), autoPauseInterval: pause ?? 0 };
}
