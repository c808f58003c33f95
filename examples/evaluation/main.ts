// npx tsx examples/evaluation/main.ts
import { Beachside } from "beachside";
import { local } from "beachside/local";
import { attemptsOf, evaluate } from "./evaluate.js";

const WIDTH = 40;
const attempts = attemptsOf(200);

await using client = await Beachside.connect(local());
const grades = await evaluate(client, attempts, (graded) => {
  const bar = "█".repeat(Math.round((WIDTH * graded) / attempts.length)).padEnd(WIDTH, "░");
  process.stderr.write(`\r${bar} ${graded}/${attempts.length}`);
});
const passed = [...grades.values()].filter((grade) => grade === true).length;
console.log(`\n${passed} of ${attempts.length} passed.`);
