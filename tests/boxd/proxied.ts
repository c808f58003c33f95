// Run in a process of its own, whose only way to the provider is the proxy in its environment.
import { Beachside } from "beachside";
import { boat } from "beachside/boat";
import { boxd } from "beachside/boxd";
import { e2b } from "beachside/e2b";

const [name, endpoint, apiKey = ""] = process.argv.slice(2);
const settings = { apiKey, endpoint, network: "internet" } as const;
const client = await Beachside.connect(
  name === "boxd" ? boxd({ ...settings, org: "my-org" }) : (name === "e2b" ? e2b : boat)(settings),
);
const box = await client.sandboxes.create();
for (const word of ["first", "second"])
  console.log((await box.exec(["printf", word])).stdoutText());
// The client is left open: nothing idle may keep the process alive.
