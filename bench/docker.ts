// A warm `exec` beside `podman exec`, in turn, in one container of the tests' engine. Needs root.
//
//   npm run bench:docker
import assert from "node:assert/strict";
import { Beachside } from "beachside";
import { docker } from "beachside/docker";
import { startEngine } from "../tests/docker/engine.js";
import { IMAGES } from "../tests/docker/registry.js";
import { compared, HEAD, line } from "./table.js";
import { timed } from "./timed.js";

const WARM_UP = 3;
const ROUNDS = 30;

const isHi = (printed: string): void => assert.equal(printed, "hi\n");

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
    const [beachside, sdk] = [await timed(ours, isHi), await timed(theirs, isHi)];
    if (round < 0) continue;
    samples.beachside.push(beachside);
    samples.sdk.push(sdk);
  }
  console.log(HEAD.replace("SDK", "`podman exec`"));
  console.log(line(compared("Warm `exec`", samples, "ms", 0.2)));
} finally {
  await engine.stop();
}
