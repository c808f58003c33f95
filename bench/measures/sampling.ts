import type { Name } from "../contenders/contender.js";
import type { Client, Stage } from "../stage.js";

/** `ROUNDS=1 npm run bench` gives a quick look. */
const MOST_ROUNDS = Number(process.env.ROUNDS) || Infinity;

/** Takes samples in turn, and changes who goes first in each round. */
export async function inTurn<Sample>(
  rounds: number,
  sample: (name: Name) => Promise<Sample>,
  warmUps = 0,
): Promise<Record<Name, Sample[]>> {
  const samples: Record<Name, Sample[]> = { beachside: [], sdk: [] };
  const order: Name[] = ["beachside", "sdk"];
  for (let round = -warmUps; round < Math.min(rounds, MOST_ROUNDS); round += 1) {
    for (const name of order.reverse()) {
      const taken = await sample(name);
      if (round >= 0) samples[name].push(taken);
    }
  }
  return samples;
}

/** Samples from two processes that stay up, each with a sandbox in which a command has run. */
export async function warm(
  stage: Stage,
  rounds: number,
  sample: (client: Client) => Promise<number>,
): Promise<Record<Name, number[]>> {
  await using beachside = await stage.connected("beachside");
  await using sdk = await stage.connected("sdk");
  const clients = { beachside, sdk };
  await inTurn(1, (name) => clients[name].call("create"));
  const samples = await inTurn(rounds, (name) => sample(clients[name]), Math.ceil(rounds / 5));
  await Promise.all([beachside.call("destroy"), sdk.call("destroy")]);
  return samples;
}
