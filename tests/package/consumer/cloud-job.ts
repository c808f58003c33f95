// One sandbox's life on each provider. Its argument is JSON: each factory's name and options.
import { Beachside } from "beachside";
import { boat } from "beachside/boat";
import { boxd } from "beachside/boxd";
import { e2b } from "beachside/e2b";
import { daytona } from "beachside/daytona";

const factories = { boat, boxd, daytona, e2b };

async function main() {
  for (const [name, options] of Object.entries(JSON.parse(process.argv[2] ?? "{}"))) {
    const factory = factories[name as keyof typeof factories];
    await using client = await Beachside.connect(factory(options as never));
    const box = await client.sandboxes.create();
    const output = await box.exec(["sh", "-c", "echo ran >>runs; cat runs"]);
    await box.suspend();
    await box.destroy();
    console.log(name, output.stdoutText().trim(), box.state);
  }
}

void main();
