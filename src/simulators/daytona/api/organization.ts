import { Refusal, type Route } from "../../kit/http.js";
import type { Account } from "../account.js";

/** What a client asks when it connects. */
export function organizationRoutes(route: Route, account: Account): void {
  const times = { createdAt: account.createdAt, updatedAt: account.createdAt };
  const userId = crypto.randomUUID();
  const checkAccess = (id: string | undefined): void => {
    const status = account.switches.organizationStatus ?? (account.isOlder ? 401 : 200);
    if (status === 401) throw new Refusal(401, "Invalid credentials");
    if (status === 403 || id !== account.id) throw new Refusal(403, "Access denied");
  };

  route("GET /api-keys/current", "read", (c) =>
    c.json({
      name: "simulator",
      value: "dtn********************",
      permissions: account.switches.permissions,
      organizationId: account.switches.keyNamesOrganization ? account.id : undefined,
      userId,
      createdAt: account.createdAt,
      lastUsedAt: null,
      expiresAt: null,
    }),
  );

  route("GET /regions", "read", (c) =>
    c.json(
      account.switches.regions.map((id) => ({ id, name: id, regionType: "shared", ...times })),
    ),
  );

  route("GET /organizations/:id", "read", (c) => {
    checkAccess(c.req.param("id"));
    return c.json({
      ...UNREMARKABLE_ORGANIZATION,
      ...times,
      id: account.id,
      createdBy: userId,
      sandboxLimitedNetworkEgress: account.switches.limitedEgress,
    });
  });

  route("GET /organizations/:id/available-sandbox-classes", "read", (c) => {
    checkAccess(c.req.param("id"));
    const classesIn = (regionId: string): object[] =>
      ["container", "linux-vm"].map((sandboxClass) => ({
        regionId,
        sandboxClass,
        gpuAvailable: false,
      }));
    return c.json(account.switches.regions.flatMap(classesIn));
  });
}

const UNREMARKABLE_ORGANIZATION = {
  name: "Simulated",
  personal: true,
  suspended: false,
  suspendedAt: "1970-01-01T00:00:00.000Z",
  suspendedUntil: "1970-01-01T00:00:00.000Z",
  suspensionReason: "",
  suspensionCleanupGracePeriodHours: 24,
  maxCpuPerSandbox: 4,
  maxMemoryPerSandbox: 8,
  maxDiskPerSandbox: 10,
  secretQuota: 100,
  maxSecretsPerSandbox: 10,
  snapshotDeactivationTimeoutMinutes: 20_160,
  previewWarningEnabled: false,
  ssoEnabled: false,
  experimentalConfig: {},
  otelConfig: null,
  authenticatedRateLimit: null,
  authenticatedRateLimitTtlSeconds: null,
  sandboxCreateRateLimit: null,
  sandboxCreateRateLimitTtlSeconds: null,
  sandboxLifecycleRateLimit: null,
  sandboxLifecycleRateLimitTtlSeconds: null,
};
