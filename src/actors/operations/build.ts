// Building an image, and following its log.
import type { BuildRequest } from "../../contract/session.js";
import { ignore, notify } from "../notify.js";
import type { Plan, Stage } from "../plan.js";
import type { Runtime } from "../runtime.js";
import type { StoredActor } from "../stored.js";
import { planMake } from "./stored.js";

export function planBuild(
  runtime: Runtime,
  request: BuildRequest,
  onLog: ((text: string) => unknown) | undefined,
): Plan<StoredActor<"image">> {
  const { caller, session } = runtime;
  const ticket = { submission: request.submission, token: {} };
  const plan = planMake(runtime, "image", ticket, (call) => session.images?.build(request, call));
  if (!onLog) return plan;

  const [stage] = plan.stages;
  const decoder = new TextDecoder();
  let delivered = 0;
  /** The log is read after the state, so that the last read has its end. */
  const observe: Stage["observe"] = async (signal, ...rest) => {
    const evidence = await stage.observe(signal, ...rest);
    const { record } = plan.result();
    // A log that cannot be read does not fail the build.
    const log = await caller
      .mutate((call) => record && session.images?.readLog?.(record, call), { signal })
      .catch(ignore);
    if (!log || log.length <= delivered) return evidence;
    notify(onLog, decoder.decode(log.subarray(delivered), { stream: true }));
    delivered = log.length;
    return evidence;
  };
  return { ...plan, stages: [{ ...stage, observe }] };
}
