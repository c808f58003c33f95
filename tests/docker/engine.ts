// A real Podman in namespaces of its own. It has no way out, shares no file with another run, and
// ends with all its containers and mounts when this process does, however that ends.
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { MANIFEST_TYPE, REGISTRY, writeRegistry } from "./registry.js";

/** Podman needs root to make containers inside these namespaces. */
export const CAN_START_ENGINE = process.platform === "linux" && process.getuid?.() === 0;

const CONTAINERS_CONF = `
[containers]
cgroups = "disabled"
default_ulimits = []
[engine]
cgroup_manager = "cgroupfs"
events_logger = "none"
runtime = "crun"
exit_command_delay = 3`;

const STORAGE_CONF = `
[storage]
driver = "overlay"
graphroot = "/var/lib/containers/storage"
runroot = "/run/containers/storage"`;

const SERVE_REGISTRY = `
import http.server as h
h.SimpleHTTPRequestHandler.extensions_map[""] = "${MANIFEST_TYPE}"
h.SimpleHTTPRequestHandler.log_message = print
server = h.ThreadingHTTPServer(("127.0.0.1", ${REGISTRY.split(":")[1]}), h.SimpleHTTPRequestHandler)
open("../serving", "w").close()
server.serve_forever()`;

/** The first process of the namespaces. The empty cgroup directory keeps crun from the host's. */
const INIT = `
trap 'exit 0' USR1
ip link set lo up
for directory in /sys/fs/cgroup /run /var/lib /dev/shm; do mount -t tmpfs private $directory; done
[ ! -d /etc/cni ] || mount -t tmpfs private /etc/cni
(cd registry && exec /usr/bin/python3 -c '${SERVE_REGISTRY}' >/dev/null) &
podman system service --time 0 "unix://$PWD/engine.sock" >&2 &
until ss -xl | grep -q engine.sock && [ -e serving ]; do kill -0 $!; sleep 0.05; done
echo ready
exec 3<&0
(read -r _ <&3 || kill -s USR1 1) &
wait`;

export async function startEngine() {
  const directory = realpathSync(mkdtempSync(join(tmpdir(), "beachside-engine-")));
  const file = (name: string, contents: string) => {
    writeFileSync(join(directory, name), contents);
    return join(directory, name);
  };
  const env = {
    PATH: "/usr/sbin:/usr/bin:/sbin:/bin",
    HOME: directory,
    TMPDIR: "/run",
    CONTAINERS_CONF: file("containers.conf", CONTAINERS_CONF),
    CONTAINERS_STORAGE_CONF: file("storage.conf", STORAGE_CONF),
    CONTAINERS_REGISTRIES_CONF: file(
      "registries.conf",
      `[[registry]]\nlocation = "${REGISTRY}"\ninsecure = true`,
    ),
  };
  await writeRegistry(join(directory, "registry"));

  const namespaces = ["--mount", "--net", "--pid", "--fork", "--mount-proc", "--kill-child"];
  const child = spawn("unshare", [...namespaces, "sh", "-ec", INIT], { cwd: directory, env });
  let log = "";
  child.stderr.on("data", (chunk) => (log = (log + chunk).slice(-4000)));
  const ended = once(child, "exit").then(() => rmSync(directory, { recursive: true }));
  await Promise.race([
    once(child.stdout, "data"),
    ended.then(() => Promise.reject(new Error(`Podman did not start: ${log}`))),
  ]);

  return {
    directory,
    socket: join(directory, "engine.sock"),
    /** Podman's own command line, beside the engine. */
    podman(...args: string[]) {
      const init = readFileSync(`/proc/${child.pid}/task/${child.pid}/children`, "utf8").trim();
      const entrance = ["--target", init, "--mount", "--net", "--pid"];
      return promisify(execFile)("nsenter", [...entrance, "podman", ...args], { env });
    },
    async stop() {
      child.stdin.end();
      await ended;
    },
  };
}

export type TestEngine = Awaited<ReturnType<typeof startEngine>>;
