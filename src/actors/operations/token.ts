// Reading back what an operation saved in its recovery reference.
import * as z from "zod";
import { parse } from "../../contract/parse.js";
import type { Facts } from "../../contract/references.js";
import type { StoredKind } from "../../contract/states.js";
import type { Token } from "../plan.js";
import type { Runtime } from "../runtime.js";
import { StoredActor } from "../stored.js";

const FACT = "fact.";

export function readToken<Shape extends z.ZodRawShape>(
  token: Token,
  shape: Shape,
): z.output<z.ZodObject<Shape>> {
  return parse(z.object(shape), token, "recovery reference's token");
}

/** Saves which snapshot, volume or image an operation is about, once the provider has named it. */
export function noteStored(
  token: Token,
  { kind, id, facts, identified }: StoredActor<StoredKind>,
): void {
  if (!identified) return;
  token[kind] = id;
  for (const [name, value] of Object.entries(facts)) token[FACT + name] = value;
}

/** The actor that `noteStored` saved, or one for what the submission will make. */
export function storedFrom<Kind extends StoredKind>(
  runtime: Runtime,
  kind: Kind,
  submission: string,
  token: Token,
): StoredActor<Kind> {
  const id = token[kind];
  if (id === undefined) return StoredActor.unborn(runtime, kind, submission);
  const saved = Object.entries(token).filter(([name]) => name.startsWith(FACT));
  const facts: Facts = Object.fromEntries(
    saved.map(([name, value]) => [name.slice(FACT.length), value]),
  );
  const ownership = token.deletes ? "unknown" : "verified-created";
  return StoredActor.for(runtime, kind, { id: String(id), facts, ownership });
}
