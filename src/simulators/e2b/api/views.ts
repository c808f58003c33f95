// What each kind of reply shows of a sandbox. Each leaves out something that another has.
import type { Sandbox } from "../sandbox.js";

const iso = (time: number): string => new Date(time).toISOString();

function identity({ id, blueprint: { template, envdVersion } }: Sandbox): object {
  const { id: templateID, alias } = template;
  return { sandboxID: id, templateID, alias, clientID: "6532622b", envdVersion };
}

const accessOf = ({ blueprint, accessToken }: Sandbox): object =>
  blueprint.isSecure ? { envdAccessToken: accessToken } : {};

export const stateOf = ({ phase }: Sandbox): "running" | "paused" =>
  phase === "running" || phase === "snapshotting" ? "running" : "paused";

/**
 * A sandbox that is being captured is not listed, or is listed as paused if it has been saved
 * before.
 */
export function listedStateOf(sandbox: Sandbox): "running" | "paused" | undefined {
  if (sandbox.phase === "starting" || sandbox.phase === "killing") return undefined;
  return sandbox.phase === "snapshotting" ? sandbox.image && "paused" : stateOf(sandbox);
}

/** From a create, connect, resume or fork. */
export function started(sandbox: Sandbox): object {
  const trafficAccessToken = sandbox.blueprint.isPublic ? null : sandbox.trafficToken;
  return { ...identity(sandbox), ...accessOf(sandbox), trafficAccessToken, domain: null };
}

export function listed(sandbox: Sandbox): object {
  const { metadata, mounts } = sandbox.blueprint;
  return {
    ...identity(sandbox),
    state: listedStateOf(sandbox),
    startedAt: iso(sandbox.startedAt),
    endAt: iso(sandbox.endAt),
    metadata,
    cpuCount: 2,
    memoryMB: 512,
    diskSizeMB: 10_240,
    volumeMounts: mounts.map(({ name, path }) => ({ name, path })),
  };
}

export function detailed(sandbox: Sandbox): object {
  const { allowInternetAccess, ...rules } = sandbox.egress;
  const { isPublic, autoPause } = sandbox.blueprint;
  const state = stateOf(sandbox);
  const pauseMode = sandbox.phase === "paused" ? sandbox.image?.mode : undefined;
  return {
    ...listed(sandbox),
    ...accessOf(sandbox),
    state,
    allowInternetAccess,
    network: { allowPublicTraffic: isPublic, ...rules },
    lifecycle: { onTimeout: autoPause ? "pause" : "kill", autoResume: false },
    ...(state === "paused" ? { domain: "", volumeMounts: undefined, pauseMode } : { domain: null }),
  };
}
