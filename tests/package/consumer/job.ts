// What a user's program does first. Its argument is where to keep sandboxes.
import { Beachside } from "beachside";
import { local } from "beachside/local";

async function main() {
  await using client = await Beachside.connect(local({ root: process.argv[2] }));
  await using box = await client.sandboxes.create();
  await box.writeTextFile("sum.sh", "echo $((40 + 2))");
  console.log((await box.exec(["sh", "sum.sh"])).stdoutText().trim());
}

void main();
