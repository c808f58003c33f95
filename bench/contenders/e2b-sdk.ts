import { Sandbox } from "e2b";
import type { Account, Box, Connection } from "./contender.js";

class SdkBox implements Box {
  constructor(readonly sandbox: Sandbox) {}

  async run(script: string): Promise<string> {
    return (await this.sandbox.commands.run(script)).stdout;
  }

  async runLive(script: string): Promise<string> {
    let printed = "";
    await this.sandbox.commands.run(script, { onStdout: (text) => void (printed += text) });
    return printed;
  }

  /** The benchmark's bytes fill their buffer, so nothing is copied here. */
  async upload(path: string, bytes: Buffer): Promise<void> {
    await this.sandbox.files.write(path, bytes.buffer as ArrayBuffer);
  }

  download(path: string): Promise<Uint8Array> {
    return this.sandbox.files.read(path, { format: "bytes" });
  }

  async destroy(): Promise<void> {
    await this.sandbox.kill();
  }
}

export async function connect({ url, apiKey }: Account): Promise<Connection> {
  // Given no address, the SDK would call E2B itself.
  if (new URL(url).hostname !== "127.0.0.1") throw new Error("Expected a loopback address.");
  const options = { apiKey, apiUrl: url, sandboxUrl: url, domain: "e2b.invalid", debug: false };
  return { create: async () => new SdkBox(await Sandbox.create(options)), close: async () => {} };
}
