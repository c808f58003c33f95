// Lifetimes and leases, as Daytona's own timers.
//
// A lease is an idle stop, and a deletion timed from that stop, so traffic alone renews a
// container's lease. A VM pauses instead, and no timer runs from a pause, so a VM also gets a
// deadline that each renewal moves.
import {
  type Call,
  type CreateRequest,
  type Lease,
  path,
  readJson,
  unconfirmed,
} from "../../adapter.js";
import type { Account } from "./account.js";
import { lifecycleFailure } from "./errors.js";
import { LINUX_VM, OwnLabel, type Sandbox, sandboxRecord } from "./records.js";
import { type Config, minutesOf } from "./settings.js";
import { replies } from "./wire.js";

/** Daytona's default for a VM. It lapses once the idle stop is turned off, unless it is sent. */
const VM_PAUSE_MINUTES = 60;

/** In minutes, as a create takes them. */
export interface Timers {
  readonly ttlMinutes?: number | undefined;
  readonly autoStopInterval: number;
  readonly autoPauseInterval?: number | undefined;
  readonly autoDeleteInterval?: number | undefined;
}

export function timersFor(config: Config, request: CreateRequest, isVm: boolean): Timers {
  const { lease, lifetimeSeconds, mounts } = request;
  const { ephemeral, lifecycle } = config;
  if (!lease) {
    const autoDeleteInterval = ephemeral ? 0 : undefined;
    const idle = idleTimers(config, isVm && !ephemeral);
    return { ...idle, ttlMinutes: minutesOf(lifetimeSeconds), autoDeleteInterval };
  }
  const idle = minutesOf(lease.idleSeconds);
  if (ephemeral) return { autoStopInterval: idle, autoDeleteInterval: 0 };
  const stops = lifecycle.idleSeconds || lifecycle.suspension.preserve === "filesystem";
  return {
    ...(isVm && !stops && mounts.length === 0
      ? { autoStopInterval: 0, autoPauseInterval: idle }
      : { autoStopInterval: idle }),
    autoDeleteInterval: minutesOf(lease.keepSeconds),
    ttlMinutes: isVm ? deadlineMinutes(lease) : undefined,
  };
}

/** The idle timers of a sandbox that has a lifetime. */
function idleTimers({ lifecycle }: Config, canPause: boolean): Timers {
  const autoStopInterval = minutesOf(lifecycle.idleSeconds ?? 0);
  const pauses = canPause && autoStopInterval === 0;
  return { autoStopInterval, autoPauseInterval: pauses ? VM_PAUSE_MINUTES : undefined };
}

function deadlineMinutes({ idleSeconds, keepSeconds }: Lease): number {
  return minutesOf(idleSeconds + keepSeconds);
}

export async function setTimer(
  { api }: Account,
  id: string,
  [timer, minutes]: readonly ["ttl" | "autostop" | "autopause" | "autodelete", number | string],
  call: Call,
): Promise<Sandbox> {
  const request = { path: path`/sandbox/${id}/${timer}/${minutes}`, classify: lifecycleFailure };
  return sandboxRecord(
    readJson(await api.send({ method: "POST", ...request }, call), replies.sandbox),
  );
}

/** Whether the lease includes a deadline, which `moveDeadline` must keep pushing back. */
export function hasLeaseDeadline({ lease, labels }: Sandbox): boolean {
  return lease !== undefined && OwnLabel.lifetimeMinutes in labels;
}

export function moveDeadline(account: Account, sandbox: Sandbox, call: Call): Promise<Sandbox> {
  return setTimer(
    account,
    sandbox.id,
    ["ttl", sandbox.labels[OwnLabel.lifetimeMinutes] ?? ""],
    call,
  );
}

/** Sets a deadline. Where it replaces a lease, the timer that marks the lease goes last. */
export async function renew(
  account: Account,
  { id }: Sandbox,
  seconds: number,
  call: Call,
): Promise<Sandbox> {
  let sandbox = await setTimer(account, id, ["ttl", minutesOf(seconds)], call);
  const { native, labels } = sandbox;
  const isEphemeral = native.autoDeleteInterval === 0;
  if (!(OwnLabel.lease in labels) || !(sandbox.lease || isEphemeral)) return sandbox;

  const wanted = idleTimers(account.config, native.sandboxClass === LINUX_VM && !isEphemeral);
  const stop = ["autostop", wanted.autoStopInterval, native.autoStopInterval] as const;
  const pause = ["autopause", wanted.autoPauseInterval ?? 0, native.autoPauseInterval] as const;
  const remove = ["autodelete", isEphemeral ? 0 : -1, native.autoDeleteInterval] as const;
  // Daytona refuses to have both idle timers on, so the one that goes off is first.
  const steps = wanted.autoStopInterval > 0 ? [pause, stop, remove] : [stop, pause, remove];
  for (const [timer, minutes, present] of steps) {
    if (minutes === (present ?? 0)) continue;
    sandbox = await setTimer(account, id, [timer, minutes], call).catch(({ message }: Error) => {
      throw unconfirmed(`The deadline is set, but the lease has not ended. ${message}`);
    });
  }
  return sandbox;
}
