// The Filesystem service, but for its watchers.
import { posix } from "node:path";
import * as z from "zod";
import type { Machine } from "../../../host/index.js";
import { bodyOf } from "../requests.js";
import { RpcError, unary } from "./connect.js";
import { resolve } from "./files.js";
import type { EnvdRoute } from "./proxy.js";

const FIELDS = "%Y %s %m %M %u %g %T@ %p\\0";
const TYPES: Readonly<Record<string, string>> = { f: "FILE_TYPE_FILE", d: "FILE_TYPE_DIRECTORY" };

const at = z.object({ path: z.string() });

async function run(machine: Machine, ...argv: string[]): Promise<string> {
  const { exitCode, stdout, stderr } = await machine.run(argv, { env: { LC_ALL: "C" } });
  if (exitCode === 0) return stdout.toString();
  const message = stderr.toString().trim();
  if (message.endsWith("File exists")) throw new RpcError("already_exists", message);
  throw new RpcError(message.endsWith("or directory") ? "not_found" : "internal", message);
}

/** The entries under a path, or at depth 0 the entry itself. */
async function entries(machine: Machine, root: string, depth = 0): Promise<object[]> {
  const depths = ["-mindepth", String(Math.min(depth, 1)), "-maxdepth", String(depth)];
  const found = await run(machine, "find", root, ...depths, "-printf", FIELDS);
  return found
    .split("\0")
    .slice(0, -1)
    .map((line) => {
      const [type = "", size, mode = "", permissions, owner, group, time, ...rest] =
        line.split(" ");
      const path = rest.join(" ");
      const modifiedTime = new Date(Number(time) * 1000).toISOString();
      const access = { mode: Number.parseInt(mode, 8), permissions, owner, group };
      return { name: posix.basename(path), path, type: TYPES[type], size, modifiedTime, ...access };
    });
}

export function filesystemRoutes(route: EnvdRoute): void {
  const rpc = <Body>(
    method: string,
    schema: z.ZodType<Body>,
    answer: (machine: Machine, body: Body) => Promise<object | void>,
  ): void =>
    route(`POST /filesystem.Filesystem/${method}`, "other", (c, { machine }) =>
      unary(bodyOf(c, schema).then((body) => answer(machine, body))),
    );
  const stat = async (machine: Machine, { path }: { path: string }): Promise<object> => ({
    entry: (await entries(machine, resolve(machine, path)))[0],
  });

  rpc("Stat", at, stat);
  rpc("ListDir", at.extend({ depth: z.int().default(1) }), async (machine, { path, depth }) => ({
    entries: await entries(machine, resolve(machine, path), depth),
  }));
  rpc("MakeDir", at, async (machine, { path }) => {
    await run(machine, "sh", "-c", 'mkdir -p "${0%/*}/" && mkdir "$0"', resolve(machine, path));
    return stat(machine, { path });
  });
  rpc("Move", z.object({ source: z.string(), destination: z.string() }), async (machine, body) => {
    const path = resolve(machine, body.destination);
    await run(machine, "mv", "-T", resolve(machine, body.source), path);
    return stat(machine, { path });
  });
  rpc("Remove", at, async (machine, { path }) => {
    await run(machine, "rm", "-rf", resolve(machine, path));
  });
}
