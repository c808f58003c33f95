// Shows a sandbox's state, and offers only the calls that it would accept.
import { useSelector } from "@xstate/react";
import type { SandboxHandle } from "beachside";
import { type ReactNode, useState, useSyncExternalStore } from "react";

export function SandboxBadge({ box }: { box: SandboxHandle }): ReactNode {
  const state = useSyncExternalStore(box.subscribe, () => box.state);
  const isBusy = useSelector(box.actor, (snapshot) => snapshot.hasTag("passing"));
  const canSuspend = useSelector(box.actor, (snapshot) => snapshot.can({ type: "suspend" }));
  const [problem, setProblem] = useState<string>();
  const suspend = (): void => void box.suspend().catch(({ message }: Error) => setProblem(message));
  return (
    <p aria-busy={isBusy}>
      <output>{state}</output>
      <button disabled={!canSuspend} onClick={suspend}>
        Suspend
      </button>
      {problem && <span role="alert">{problem}</span>}
    </p>
  );
}
