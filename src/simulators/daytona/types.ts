import type { DaytonaOptions } from "../../daytona.js";
import type { Simulator, SimulatorOptions } from "../kit/types.js";

/** What a key may be allowed to do. */
export type DaytonaPermission =
  | `${"write" | "delete"}:${"sandboxes" | "snapshots" | "volumes"}`
  | "read:volumes";

/** Work that Daytona can accept and then fail. A create fails by failing to `start`. */
export type DaytonaStage =
  | "start"
  | "start:disk-full"
  | "start:timeout"
  | "capture"
  | "build"
  | "delete"
  | "access-check";

/** The account's circumstances, and each behaviour that Daytona's published sources leave open. */
export interface DaytonaSwitches {
  /** `older` answers as release 0.190 did wherever the two differ. Default `newer`. */
  readonly server?: "newer" | "older";
  /** Default: a fresh UUID. */
  readonly organizationId?: string;
  /** Whether `GET /api-keys/current` names the organization. Default true. */
  readonly keyNamesOrganization?: boolean;
  /** What the key may do. Default: everything. */
  readonly permissions?: readonly DaytonaPermission[];
  /** Region ids, the default first. Default `us` and `eu`. */
  readonly regions?: readonly string[];
  /** What an API key gets from `GET /organizations/:id`. Default 200, or 401 when `older`. */
  readonly organizationStatus?: 200 | 401 | 403;
  /** The organization's `sandboxLimitedNetworkEgress`. Default false. */
  readonly limitedEgress?: boolean;
  /** The quota of sandboxes that are not stopped or archived. Default: none. */
  readonly maxSandboxes?: number;
  /** How many bad keys a minute get 401 before 429 takes its place. Default: no limit. */
  readonly failedAuthLimit?: number;
  /** How long create and start hold their reply. Default 30. */
  readonly holdSeconds?: number;
  /** How far `GET /sandbox` runs behind. Default 100. */
  readonly listLagMs?: number;
  /** The organization's longest lifetime, which is then also the default. Default: none. */
  readonly maxTtlMinutes?: number;
  /** Default `clamp`. */
  readonly ttlAboveMax?: "clamp" | "refuse";
  /** Whether the TTL route refuses a sandbox that is not running. Default false. */
  readonly ttlNeedsRunning?: boolean;
  /** A VM's `autoPauseInterval` when only `autoStopInterval: 0` is sent. Default 0. */
  readonly vmAutoPauseMinutes?: number;
  /** What the warm pool routes answer; only 200 means that pools are on. Default 404. */
  readonly warmPoolsStatus?: 200 | 403 | 404;
  /** The regions allow only sandboxes that are deleted when they stop. Default false. */
  readonly ephemeralOnly?: boolean;
  /** Whether deleting a snapshot deletes its warm pools. Default true. */
  readonly deleteCascadesToPools?: boolean;
  /** `late` lists a capture only after its end, and never if it fails. The default when `older`. */
  readonly captureRecord?: "early" | "late";
  /** Whether `POST /files/upload` is served. Default: only when `older`. */
  readonly legacyUpload?: boolean;
  /** The toolbox's status for a stopped or paused sandbox. Default 400. */
  readonly stoppedStatus?: number;
  /** A load balancer answers 504 to a command that lasts longer, in real time. Default: none. */
  readonly silentExecuteSeconds?: number;
  /** The proxy sends every toolbox POST that it can replay twice. Default false. */
  readonly replayPosts?: boolean;
  /** Whether the event socket accepts connections. Default true. */
  readonly eventSocket?: boolean;
  /** Default: `/toolbox` on the host that the request named. */
  readonly toolboxProxyUrl?: string;
  /** What runs commands. Default: zsh if installed, else bash, else sh, as the daemon chooses. */
  readonly shell?: string;
}

/** The shared options, and Daytona's own switches. */
export interface DaytonaSimulatorOptions extends SimulatorOptions, DaytonaSwitches {}

/** `url` is the API's base. `adapter()` defaults to the first region and `daytona-small`. */
export interface DaytonaSimulator extends Simulator<DaytonaOptions> {
  /** Changes switches while it runs. */
  configure(
    switches: Omit<DaytonaSwitches, "organizationId" | "regions" | "failedAuthLimit">,
  ): void;
  /** Another key of the same organization. */
  issueKey(): string;
  /** The next such work is accepted, and then fails as Daytona's does. */
  failNext(stage: DaytonaStage): void;
  /** Does now what two weeks without use would do. */
  deactivateSnapshot(idOrName: string): void;
}
