import { startRemote } from "../remote.js";
import type { Stage } from "../stage.js";
import { compared, type Row } from "../table.js";
import type { TreeFunctions } from "../trees.js";

const ROUNDS = 3;

export async function trees(stage: Stage): Promise<Row[]> {
  await using client = startRemote<TreeFunctions>(stage.script("trees"));
  await client.call("plant");
  const rounds: Record<"tar" | "up" | "down", number>[] = [];
  while (rounds.length < ROUNDS) rounds.push(await client.call("round"));
  const sdk = rounds.map(({ tar }) => tar);
  return (["up", "down"] as const).map((way) => {
    const beachside = rounds.map((each) => each[way]);
    const measure = `20,000 small files ${way}, locally, to \`tar \\| tar\``;
    return compared(measure, { beachside, sdk }, "ms", 5);
  });
}
