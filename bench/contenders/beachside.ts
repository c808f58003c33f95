import { Beachside, type SandboxHandle } from "beachside";
import { daytona } from "beachside/daytona";
import { type Account, type Box, type Connection, IMAGE, REGION } from "./contender.js";

class BeachsideBox implements Box {
  constructor(readonly box: SandboxHandle) {}

  async run(script: string): Promise<string> {
    return (await this.box.exec({ command: { kind: "shell", script } })).stdoutText();
  }

  async runLive(script: string): Promise<string> {
    let printed = "";
    await this.box.exec(
      { command: { kind: "shell", script } },
      { onOutput: ({ text }) => void (printed += text) },
    );
    return printed;
  }

  upload(path: string, bytes: Buffer): Promise<void> {
    return this.box.writeFile(path, bytes, { overwrite: true });
  }

  download(path: string): Promise<Uint8Array> {
    return this.box.readFile(path);
  }

  async destroy(): Promise<void> {
    await this.box.destroy();
  }
}

export async function connect({ cloud, url, apiKey }: Account): Promise<Connection> {
  // Imported late, so that the time to import is of what a Daytona user loads.
  const setup =
    cloud === "e2b"
      ? (await import("beachside/e2b")).e2b({ apiKey, endpoint: url })
      : daytona({ apiKey, endpoint: url, target: REGION, image: IMAGE });
  const client = await Beachside.connect(setup);
  return {
    create: async () => new BeachsideBox(await client.sandboxes.create()),
    close: () => client.close(),
  };
}
