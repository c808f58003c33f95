// Finds the engine in the Docker CLI's order. An address that someone named is never passed over.
import { createHash } from "node:crypto";
import { existsSync, readFileSync, realpathSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import * as z from "zod";
import { refused } from "../../adapter.js";

const cliSettings = z.object({ currentContext: z.string().optional() });
const contextFile = z.object({ Endpoints: z.object({ docker: z.object({ Host: z.string() }) }) });

const variable = (name: string): string | undefined => process.env[name]?.trim() || undefined;

function readSettings<Output>(file: string, schema: z.ZodType<Output>): Output | undefined {
  if (!existsSync(file)) return undefined;
  try {
    // Trimming also drops a byte order mark.
    return schema.parse(JSON.parse(readFileSync(file, "utf8").trim() || "{}"));
  } catch {
    throw refused("INVALID_ARGUMENT", `${file} cannot be read. Repair it, or set DOCKER_HOST.`);
  }
}

function addressOfContext(): string | undefined {
  const folder = variable("DOCKER_CONFIG") ?? join(homedir(), ".docker");
  const name =
    variable("DOCKER_CONTEXT") ??
    readSettings(join(folder, "config.json"), cliSettings)?.currentContext;
  if (!name || name === "default") return undefined;
  const hash = createHash("sha256").update(name).digest("hex");
  const context = readSettings(join(folder, "contexts", "meta", hash, "meta.json"), contextFile);
  if (context) return context.Endpoints.docker.Host;
  throw refused(
    "INVALID_ARGUMENT",
    `The Docker context "${name}" does not exist. Choose another with docker context use, or set DOCKER_HOST.`,
  );
}

/** Docker's own, then Docker Desktop's, Colima's, OrbStack's, Rancher Desktop's and Podman's. */
function usualSockets(): string[] {
  const runtime = variable("XDG_RUNTIME_DIR");
  const inRuntime = (path: string): string[] => (runtime ? [join(runtime, path)] : []);
  const desktops = [".docker/run", ".docker/desktop", ".colima/default", ".orbstack/run", ".rd"];
  return [
    process.platform === "win32" ? "//./pipe/docker_engine" : "/var/run/docker.sock",
    ...inRuntime("docker.sock"),
    ...desktops.map((folder) => join(homedir(), folder, "docker.sock")),
    ...inRuntime("podman/podman.sock"),
    "/run/podman/podman.sock",
  ];
}

/** Gives the real path, so that every way to name one engine is one scope. */
export function findSocket(named?: string, exists: (path: string) => boolean = existsSync): string {
  const address =
    named ?? variable("DOCKER_HOST") ?? addressOfContext() ?? usualSockets().find(exists);
  if (address === undefined) {
    throw refused(
      "UNAVAILABLE",
      "No container engine was found. Start Docker Desktop, Colima, OrbStack or Podman's socket, or set DOCKER_HOST.",
    );
  }
  const [, scheme = "unix", path = address] = /^(\w+):\/\/(.*)$/.exec(address) ?? [];
  if (scheme === "npipe") return path;
  if (scheme === "unix") return existsSync(path) ? realpathSync(path) : path;
  throw refused(
    "UNSUPPORTED",
    `The engine's address starts with ${scheme}://, and only a local socket is supported. Forward its socket with ssh -L, and set DOCKER_HOST to that.`,
  );
}
