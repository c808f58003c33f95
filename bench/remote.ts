// Calls functions in a child process, one at a time.
import { fork } from "node:child_process";
import { once } from "node:events";
import { dirname, resolve } from "node:path";

type Functions = Record<string, (...args: never[]) => unknown>;

export interface Remote<Served extends Functions> extends AsyncDisposable {
  call<Name extends keyof Served & string>(
    name: Name,
    ...args: Parameters<Served[Name]>
  ): Promise<Awaited<ReturnType<Served[Name]>>>;
}

/** The child's side. A function that throws ends the process, which fails the call. */
export function serve(functions: Functions): void {
  const answer = async ([name, ...args]: [string, ...never[]]): Promise<void> => {
    process.send?.({ result: await functions[name]?.(...args) });
  };
  process.on("message", (message: [string, ...never[]]) => void answer(message));
}

/** No variable but `PATH` and no `.env` file reaches the child, so none can redirect a client. */
export function startRemote<Served extends Functions>(
  script: string,
  args: readonly string[] = [],
): Remote<Served> {
  const env = { PATH: process.env.PATH };
  const { PROFILE } = process.env;
  const profiling = PROFILE ? ["--cpu-prof", `--cpu-prof-dir=${resolve(PROFILE)}`] : [];
  const execArgv = ["--expose-gc", ...profiling];
  const child = fork(script, args, { cwd: dirname(script), env, execArgv });
  const exited = once(child, "exit");
  return {
    async call(name, ...args) {
      child.send([name, ...args]);
      const died = exited.then(() => Promise.reject(new Error(`${script} died in ${name}().`)));
      const [{ result }] = await Promise.race([once(child, "message"), died]);
      return result;
    },
    async [Symbol.asyncDispose]() {
      if (child.connected) child.disconnect();
      await exited;
    },
  };
}
