import { Bubblewrap, NAMESPACES } from "./bubblewrap.js";
import { Advice } from "../contract/advice.js";
import { UnsupportedFeatureError } from "../contract/errors.js";
import { launchBubblewrap } from "./launch.js";
import { checkNetwork } from "./network.js";
import { PlainDirectory } from "./plain.js";
import { locate, namespacesRefused } from "./programs.js";
import { systemDirectories } from "./system-view.js";
import type { Isolation, Isolator, MachineOptions, Network } from "./types.js";

export function isolatorFor(options: MachineOptions): Isolator {
  return options.isolation === "none" ? new PlainDirectory(options) : new Bubblewrap(options);
}

/** Throws `UNSUPPORTED`, naming the ways out, unless such a machine can start here. */
export async function checkIsolation(
  isolation: Isolation,
  network: Network = "blocked",
): Promise<void> {
  if (process.platform === "win32")
    throw new UnsupportedFeatureError(
      `Local sandboxes need Linux or macOS. On Windows, ${Advice.useDocker}, or run in WSL 2.`,
    );
  if (isolation === "none") return;
  locate("bwrap");
  locate("nsenter");
  checkNetwork(network);
  const trial = [...NAMESPACES, ...systemDirectories(), "--proc", "/proc", "--dev", "/dev"];
  await launchBubblewrap([...trial, "/bin/sh", "-c", "echo"]).catch((error: Error) => {
    throw namespacesRefused(error.message);
  });
}
