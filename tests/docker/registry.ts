// Builds the tests' images from this machine's own programs, as the files that a registry serves.
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { packTar } from "modern-tar";

/** Inside the engine's own network namespace, where every port is free. */
export const REGISTRY = "127.0.0.1:5000";
export const MANIFEST_TYPE = "application/vnd.oci.image.manifest.v1+json";

export const IMAGES = {
  python: `${REGISTRY}/python:1`,
  /** Has no Python, and runs as a user who is not root. */
  shell: `${REGISTRY}/shell:1`,
  empty: `${REGISTRY}/empty:1`,
};

/** Packs packages' files and the libraries that they need, at their real paths. */
const PACK = String.raw`
  files=$(dpkg -L "$@" | grep -E '^(/usr)?/(s?bin|lib)' | grep -vE '/(test|pydoc_data|lib2to3|systemd)(/|$)')
  needed=$(ldd $(echo "$files" | grep -E 'bin/|\.so$') 2>/dev/null | grep -oE '\s/[^ ]+ \(' | tr -d ' \t(' | sort -u)
  compiled=$(echo "$files" | sed -n 's|^\(.*\)/\([^/]*\)\.py$|\1/__pycache__/\2.*.pyc|p')
  { echo /bin /lib /lib64 /sbin $compiled; realpath -q $needed; echo $files $needed; } | tr ' ' '\n' |
    sed -E 's,^/(s?bin|lib|lib64)/,/usr/\1/,' | sort -u | while read -r path; do
      if [ -e "$path" ] || [ -L "$path" ]; then echo ".$path"; fi
    done | tar -c --no-recursion -C / -T -`;

const pack = (...packages: string[]) =>
  execFileSync("sh", ["-c", PACK, "sh", ...packages], { maxBuffer: 2 ** 30 });

function accounts() {
  const directory = (name: string, mode: number, uid = 0) => ({
    header: { name, type: "directory" as const, size: 0, mode, uid },
  });
  const body = "root:x:0:0::/root:/bin/sh\napp:x:1000:1000::/home/app:/bin/sh\n";
  return packTar([
    ...["etc/", "home/", "var/", "root/"].map((name) => directory(name, 0o755)),
    ...["tmp/", "var/tmp/"].map((name) => directory(name, 0o1777)),
    directory("home/app/", 0o755, 1000),
    { header: { name: "etc/passwd", size: body.length, mode: 0o644 }, body },
  ]);
}

export async function writeRegistry(directory: string) {
  const version = execFileSync("/usr/bin/python3", ["-V"], { encoding: "utf8" });
  const name = `python${/3\.\d+/.exec(version)![0]}`;
  const base = await accounts();
  const shell = pack("bash", "dash", "coreutils", "findutils", "grep", "sed", "util-linux");
  const python = pack(
    "python3-minimal",
    `${name}-minimal`,
    `lib${name}-minimal`,
    `lib${name}-stdlib`,
  );

  const publish = (repository: string, User: string, tars: Uint8Array[]) => {
    const folder = join(directory, "v2", repository);
    for (const part of ["blobs", "manifests"]) mkdirSync(join(folder, part), { recursive: true });
    const blob = (kind: string, bytes: Uint8Array) => {
      const digest = `sha256:${createHash("sha256").update(bytes).digest("hex")}`;
      writeFileSync(join(folder, "blobs", digest), bytes);
      return { mediaType: `application/vnd.oci.image.${kind}`, digest, size: bytes.length };
    };
    const layers = tars.map((tar) => blob("layer.v1.tar", tar));
    const settings = {
      architecture: process.arch === "x64" ? "amd64" : process.arch,
      os: "linux",
      created: "2020-01-01T00:00:00Z",
      config: { User, Env: ["PATH=/usr/bin:/bin"], Entrypoint: ["false"] },
      rootfs: { type: "layers", diff_ids: layers.map(({ digest }) => digest) },
      history: layers.map(() => ({ created: "2020-01-01T00:00:00Z" })),
    };
    const config = blob("config.v1+json", Buffer.from(JSON.stringify(settings)));
    const manifest = { schemaVersion: 2, mediaType: MANIFEST_TYPE, config, layers };
    writeFileSync(join(folder, "manifests", "1"), JSON.stringify(manifest));
  };
  publish("python", "", [base, shell, python]);
  publish("shell", "app", [base, shell]);
  publish("empty", "", [base]);
}
