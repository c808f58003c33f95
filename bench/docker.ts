// A warm `exec` beside `podman exec`, in turn, in one container of the tests' engine. Needs root.
//
//   npm run bench:docker
import { Beachside } from "beachside";
import { docker } from "beachside/docker";
import { startEngine } from "../tests/docker/engine.js";
import { IMAGES } from "../tests/docker/registry.js";
import { compared, HEAD, line } from "./table.js";

const WARM_UP = 3;
const ROUNDS = 30;

async function timed(echo: () => Promise<string>): Promise<number> {
  const start = performance.now();
  if ((await echo()) !== "hi\n") throw new Error("The command printed something else.");
  return performance.now() - start;
}

const engine = await startEngine();
try {
  await using client = await Beachside.connect(
    docker({ socket: engine.socket, image: IMAGES.python }),
  );
  await using box = await client.sandboxes.create();
  const ours = async (): Promise<string> => (await box.exec(["echo", "hi"])).stdoutText();
  const theirs = async (): Promise<string> =>
    (await engine.podman("exec", box.id, "echo", "hi")).stdout;
  const samples = { beachside: [] as number[], sdk: [] as number[] };
  for (let round = -WARM_UP; round < ROUNDS; round += 1) {
    const [beachside, sdk] = [await timed(ours), await timed(theirs)];
    if (round < 0) continue;
    samples.beachside.push(beachside);
    samples.sdk.push(sdk);
  }
  console.log(HEAD.replace("SDK", "`podman exec`"));
  console.log(line(compared("Warm `exec`", samples, "ms", 0.2)));
} finally {
  await engine.stop();
}
