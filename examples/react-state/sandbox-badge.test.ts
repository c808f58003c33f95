// Run with: npx vitest run examples/react-state
import { Beachside } from "beachside";
import { startBoatSimulator } from "beachside/simulators";
import { parseHTML } from "linkedom";
import { act, createElement } from "react";
import { createRoot } from "react-dom/client";
import { expect, onTestFinished, test, vi } from "vitest";
import { waitFor } from "xstate";
import { SandboxBadge } from "./sandbox-badge.js";

test("the badge follows a sandbox from running to archived", async () => {
  await using simulator = await startBoatSimulator({ guests: "none" });
  await using client = await Beachside.connect(simulator.adapter());
  const box = await client.sandboxes.create();

  const { window, document } = parseHTML("<html><body><main></main></body></html>");
  vi.stubGlobal("window", window).stubGlobal("IS_REACT_ACT_ENVIRONMENT", true);
  onTestFinished(() => void vi.unstubAllGlobals());
  const main = document.querySelector("main");
  const shown = () => ({
    state: main.querySelector("output").textContent,
    busy: main.querySelector("p").getAttribute("aria-busy"),
    disabled: main.querySelector("button").hasAttribute("disabled"),
  });

  const root = createRoot(main);
  await act(async () => root.render(createElement(SandboxBadge, { box })));
  expect(shown()).toEqual({ state: "running", busy: "false", disabled: false });

  const release = simulator.outside.hold();
  await act(async () => {
    main.querySelector("button").click();
    await waitFor(box.actor, (snapshot) => snapshot.matches({ suspending: "waiting" }));
  });
  expect(shown()).toEqual({ state: "suspending", busy: "true", disabled: true });

  await act(async () => {
    release();
    await waitFor(box.actor, (snapshot) => snapshot.matches("archived"));
  });
  expect(shown()).toEqual({ state: "archived", busy: "false", disabled: true });
  await act(async () => root.unmount());
});
