// A job that was written for a vendor's SDK. Each comment has E2B's call, then Daytona's.
import type { BeachsideClient } from "beachside";

export interface Report {
  readonly exitCode: number;
  readonly stderr: string;
  readonly sorted: string;
}

export async function report(client: BeachsideClient, names: string): Promise<Report> {
  // Sandbox.create({ envs, metadata }); daytona.create({ envVars, labels })
  await using box = await client.sandboxes.create({ env: { JOB: "7" }, labels: { job: "7" } });
  // sandbox.files.write(); sandbox.fs.uploadFile()
  await box.writeTextFile("in/names", names, { parents: true, overwrite: true });
  // sandbox.commands.run(); sandbox.process.executeCommand()
  const output = await box.exec('sort names >sorted; echo "job $JOB" >&2; exit 3', {
    cwd: "in",
    check: false,
  });
  // sandbox.files.read(); sandbox.fs.downloadFile()
  const sorted = await box.readTextFile("in/sorted");
  return { exitCode: output.exitCode, stderr: output.stderrText(), sorted };
}
