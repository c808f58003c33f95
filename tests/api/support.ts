import { Beachside, type BeachsideError, type ConnectOptions } from "beachside";
import type { Declaration } from "beachside/adapter";
import { onTestFinished } from "vitest";
import { FakeProvider, type Mutation } from "../../model-tests/fake/provider.js";

/** A client of a provider in memory, closed when the test ends. */
export async function fake(options: ConnectOptions = {}, declares: Partial<Declaration> = {}) {
  const provider = new FakeProvider();
  const connect = async (more: ConnectOptions = {}) => {
    const client = await Beachside.connect(provider.adapter(declares), more);
    onTestFinished(() => client.close());
    return client;
  };
  /** Resolves with the next mutation, unanswered. Later ones go through as usual. */
  const intercept = () =>
    new Promise<Mutation>((resolve) => {
      const usual = provider.onMutation;
      provider.onMutation = (mutation) => {
        provider.onMutation = usual;
        resolve(mutation);
      };
    });
  return { provider, client: await connect(options), connect, intercept };
}

export function applyAndLose(mutation: Mutation) {
  mutation.apply();
  mutation.lose();
}

export function failureOf(call: Promise<unknown>): Promise<BeachsideError> {
  return call.then(
    () => Promise.reject(new Error("The call succeeded.")),
    (error: BeachsideError) => error,
  );
}

export const throughJson = <Value>(value: Value): Value => JSON.parse(JSON.stringify(value));
