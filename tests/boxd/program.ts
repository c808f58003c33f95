// Run in a process of its own: it closes the client while boxd leaves a call unanswered.
import { once } from "node:events";
import { Beachside } from "beachside";
import { boxd } from "beachside/boxd";

const [endpoint, apiKey = ""] = process.argv.slice(2);
const client = await Beachside.connect(
  boxd({ apiKey, endpoint, org: "my-org", network: "internet" }),
  { requestSeconds: 3600, waitSeconds: 3600 },
);
const box = await client.sandboxes.create();
console.log((await box.exec(["/bin/sh", "-c", "echo x >>count; cat count"])).stdoutText().trim());

const unanswered = [client.volumes.list(), client.snapshots.list()];
const codes = unanswered.map((call) =>
  call.then(
    () => "answered",
    (error: { code: string }) => error.code,
  ),
);
await once(process.stdin.resume(), "end");
await client.close();
console.log((await Promise.all(codes)).join());
