// One sandbox for each chat. The chat's id is all that the application stores.
import type { BeachsideClient, SandboxHandle } from "beachside";

export interface Message {
  readonly chat: string;
  readonly id: string;
  readonly command: string;
}

const labelsOf = (chat: string): Record<string, string> => ({ app: "chat", chat });

export function workspaceOf(client: BeachsideClient, chat: string): Promise<SandboxHandle> {
  return client.sandboxes.getOrCreate(
    `chat:${chat}`,
    { labels: labelsOf(chat) },
    { onCreate: (fresh) => fresh.writeTextFile("notes", "welcome\n") },
  );
}

/** A message that is delivered twice runs once, and gets the same answer. */
export async function answer(client: BeachsideClient, message: Message): Promise<string> {
  const box = await workspaceOf(client, message.chat);
  const output = await box.exec(message.command, { idempotencyKey: message.id, check: false });
  return output.stdoutText();
}

export async function deleteChat(client: BeachsideClient, chat: string): Promise<void> {
  const results = await client.sandboxes.reap({ labels: labelsOf(chat) });
  for (const { error } of results) if (error) throw error;
}
