// Building an image, and following its log.
import type { BuildRequest } from "../../contract/session.js";
import { randomSubmission } from "../identity.js";
import { ignore, notify } from "../notify.js";
import type { Evidence, Plan } from "../plan.js";
import type { Runtime } from "../runtime.js";
import { StoredActor, storedPort, storedStateOf } from "../stored.js";
import { planMake, submitDelete } from "./stored.js";

/** An equal build that failed or has lapsed still holds the name that this one needs. */
export async function clearFailedBuild(
  runtime: Runtime,
  submission: string,
  signal: AbortSignal | undefined,
): Promise<void> {
  const port = storedPort(runtime, "image");
  const earlier = await runtime.caller.read((call) => port.find(submission, call), { signal });
  const state = earlier && storedStateOf(runtime, "image", earlier);
  if (!earlier || (state !== "failed" && state !== "unavailable" && state !== "deleting")) return;
  const { id, facts = {} } = earlier;
  const image = StoredActor.for(runtime, "image", { id, facts, ownership: "unknown" });
  const deletion = await submitDelete(runtime, image, { submission: randomSubmission() }, signal);
  await deletion.wait({ signal });
}

export function planBuild(
  runtime: Runtime,
  request: BuildRequest,
  onLog: ((text: string) => unknown) | undefined,
): Plan<StoredActor<"image">> {
  const { images } = runtime.session;
  const plan = planMake(runtime, "image", request.submission, {}, async (call) =>
    images?.build(request, call),
  );
  if (!onLog) return plan;

  const [stage] = plan.stages;
  const decoder = new TextDecoder();
  let delivered = 0;
  /** After each read of the state, so that the last one is followed by the log's end. */
  const follow = async (evidence: Evidence, signal: AbortSignal | undefined): Promise<Evidence> => {
    const { record } = plan.result();
    if (!record) return evidence;
    // A log that cannot be read does not fail the build.
    const log = await runtime.caller
      .mutate((call) => images?.readLog?.(record, call), { signal })
      .catch(ignore);
    if (log && log.length > delivered) {
      notify(onLog, decoder.decode(log.subarray(delivered), { stream: true }));
      delivered = log.length;
    }
    return evidence;
  };
  const observe: typeof stage.observe = async (signal, ...rest) =>
    follow(await stage.observe(signal, ...rest), signal);
  return { ...plan, stages: [{ ...stage, observe }] };
}
