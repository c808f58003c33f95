import type { Feature } from "../../api/capabilities.js";
import type { ExecInput } from "../../api/command/exec.js";
import type { Rig } from "../rig.js";
import { expect } from "../vitest.js";

export interface Check {
  readonly title: string;
  /** Without all of these, the same calls must be refused cleanly instead. */
  readonly needs?: readonly Feature[];
  /** It must be refused cleanly on an image that goes `without` processes, which has no Python. */
  readonly needsPython?: true;
  run(this: void, rig: Rig): Promise<void>;
}

export function sh(script: string, more: Omit<ExecInput, "command"> = {}): ExecInput {
  return { command: { kind: "shell", script }, ...more };
}

/** Shell that waits for a file, so that a test decides what happens when, and no clock does. */
export function until(file: string): string {
  return `while [ ! -e ${file} ]; do sleep 0.1; done`;
}

export async function refusal(
  call: Promise<unknown>,
  code: string,
  reason?: string,
): Promise<void> {
  await expect(call).rejects.toMatchObject({ code, effect: "none", ...(reason && { reason }) });
}

/** For what a provider may show late, such as a list. */
export async function eventually(read: () => Promise<unknown>, expected: unknown): Promise<void> {
  await expect.poll(read, { timeout: 90_000, interval: 200 }).toEqual(expected);
}

export async function collect<Item>(items: AsyncIterable<Item>): Promise<Item[]> {
  const all: Item[] = [];
  for await (const item of items) all.push(item);
  return all;
}

/** As an application would store and load it. */
export function saved<Reference>(reference: Reference): Reference {
  return JSON.parse(JSON.stringify(reference)) as Reference;
}

/** Every byte value, in an order that does not repeat at a power of two. */
export function pattern(length: number): Buffer {
  return Buffer.alloc(
    length,
    Uint8Array.from({ length: 257 }, (_, index) => index),
  );
}
