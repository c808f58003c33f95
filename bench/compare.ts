// Measures the built package and the official @daytona/sdk against one Daytona simulator, and
// prints a Markdown table. docs/performance.md has the method.
//
//   npm run bench [-- measure…]
import { cpus, loadavg } from "node:os";
import { MEASURES } from "./measures/index.js";
import { openStage } from "./stage.js";
import { HEAD, line } from "./table.js";

const wanted = process.argv.slice(2);
const unknown = wanted.find((name) => !Object.hasOwn(MEASURES, name));
if (unknown !== undefined) {
  console.error(`There is no measure "${unknown}". Use: ${Object.keys(MEASURES).join(", ")}.`);
  process.exit(2);
}

const hardware = `${cpus().length} × ${cpus()[0]?.model}, load ${loadavg()[0]?.toFixed(1)}`;
console.log(`Node ${process.version} on ${process.platform}, ${hardware}.`);
console.log(`Each figure is a median, with the middle half of the samples in brackets.\n\n${HEAD}`);

await using stage = await openStage();
for (const [name, measure] of Object.entries(MEASURES)) {
  if (wanted.length > 0 && !wanted.includes(name)) continue;
  for (const row of await measure(stage)) console.log(line(row));
  await stage.provider.call("removeAll");
}
