import { BeachsideError } from "../../contract/errors.js";
import { parse } from "../../contract/parse.js";
import { daytona } from "../../daytona.js";
import { HttpServer } from "../kit/http.js";
import { Kit } from "../kit/kit.js";
import type { Simulator } from "../kit/types.js";
import { Account } from "./account.js";
import { serveApi } from "./api/service.js";
import { outsideOf, resourcesOf } from "./backstage.js";
import type { Cloud } from "./cloud.js";
import { serveEvents } from "./events.js";
import { optionsSchema, stageSchema, switchesSchema } from "./options.js";
import { Sandboxes } from "./sandboxes.js";
import { Snapshots } from "./snapshots.js";
import { serveToolbox } from "./toolbox/service.js";
import type { DaytonaSimulator, DaytonaSimulatorOptions } from "./types.js";
import { Volumes } from "./volumes.js";

/** Starts Daytona's API and toolbox on loopback. Its guests are real, so commands really run. */
export async function startDaytonaSimulator(
  options: DaytonaSimulatorOptions = {},
): Promise<DaytonaSimulator> {
  const settings = parse(optionsSchema, options, "simulator options");
  const kit = await Kit.start(settings);
  const account = new Account(kit, switchesSchema.strip().parse(settings));
  const cloud: Cloud = {
    kit,
    account,
    sandboxes: new Sandboxes(account),
    snapshots: new Snapshots(account),
    volumes: new Volumes(account),
  };

  const http = new HttpServer(kit);
  serveApi(http, cloud);
  serveToolbox(http, cloud);
  serveEvents(http, cloud);
  const url = `${await http.listen()}/api`;
  const apiKey = account.issueKey();

  const adapter: DaytonaSimulator["adapter"] = (config = {}) => {
    const image = "environment" in config ? {} : { image: "daytona-small" };
    return daytona({ apiKey, endpoint: url, target: account.region(), ...image, ...config });
  };
  const resources: Simulator["resources"] = () => resourcesOf(cloud);
  return {
    ...kit.simulator({ url, apiKey, adapter, resources, outside: outsideOf(cloud) }),
    configure(switches) {
      account.switches = parse(switchesSchema, { ...account.switches, ...switches }, "switches");
    },
    issueKey: () => account.issueKey(),
    failNext(stage) {
      account.failNext(parse(stageSchema, stage, "stage"));
    },
    deactivateSnapshot(idOrName) {
      const snapshot = cloud.snapshots.find(idOrName);
      if (snapshot) return cloud.snapshots.setState(snapshot, "inactive");
      const message = `The simulator holds no snapshot "${idOrName}".`;
      throw new BeachsideError("NOT_FOUND", message, { effect: "none" });
    },
  };
}
