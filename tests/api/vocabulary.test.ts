// Names every public call and type. The type checker is what fails here, when one is lost or changed.
import type * as B from "beachside";
import { expectTypeOf, test } from "vitest";

/** What each method resolves with, or yields. */
type Results<Handle> = {
  -readonly [Name in keyof Handle]: Handle[Name] extends (...input: never) => infer Result
    ? Result extends AsyncIterable<infer Item>
      ? { yields: Item }
      : Awaited<Result>
    : Handle[Name];
};
type Op<Result> = B.OperationHandle<Result>;
type Watchable<State> = { state: State; subscribe: () => void; waitFor: State };
type Manager<Handle, Info> = {
  get: Handle;
  list: B.Listing<Info>;
  delete: void;
  submitDelete: Op<undefined>;
};
type Artifact<Info, Reference> = Watchable<B.StoredState> & {
  provider: string;
  id: string;
  reference: Reference;
  inspect: Info;
  delete: void;
  submitDelete: Op<undefined>;
};
type Running<Chunk> = Watchable<B.ProcessState> & {
  output: { yields: Chunk };
  outputGap: boolean;
  wait: { exitCode: number; outputComplete: boolean };
  status: B.ProcessInfo;
  write: void;
  signal: void;
  terminate: void;
  reference: B.ProcessReference;
  disconnect: void;
  detach: void;
};

test("the client and its managers have every call", () => {
  type Client = B.BeachsideClient;
  expectTypeOf<Results<Client>>().toExtend<{
    capabilities: B.Capabilities;
    recover: B.RecoveredOperation;
    on: () => void;
    close: void;
  }>();
  expectTypeOf<Results<Client["sandboxes"]>>().toExtend<{
    create: B.SandboxHandle;
    submitCreate: Op<B.SandboxHandle>;
    checkCreate: B.CheckResult;
    get: B.SandboxHandle;
    getOrCreate: B.SandboxHandle;
    list: B.Listing<B.SandboxInfo>;
    iterate: { yields: B.SandboxInfo };
    reap: B.ReapResult[];
  }>();
  expectTypeOf<Results<Client["snapshots"]>>().toExtend<
    Manager<B.SnapshotHandle, B.SnapshotInfo>
  >();
  expectTypeOf<Results<Client["volumes"]>>().toExtend<
    Manager<B.VolumeHandle, B.VolumeInfo> & {
      create: B.VolumeHandle;
      submitCreate: Op<B.VolumeHandle>;
    }
  >();
  expectTypeOf<Results<Client["images"]>>().toExtend<
    Manager<B.ImageHandle, B.ImageInfo> & {
      build: { prepared: B.PreparedImage; reference: B.ImageReference; retainedResources: unknown };
      submitBuild: Op<B.ImageBuildResult>;
    }
  >();
  expectTypeOf<keyof Client["operations"]>().toEqualTypeOf<"inventory" | "prepare" | "observe">();
  expectTypeOf<Client["close"]>().parameter(0).toEqualTypeOf<B.CloseOptions | undefined>();
  expectTypeOf<keyof typeof B.Image>().toEqualTypeOf<"prepared" | "oci" | "dockerfile">();
  expectTypeOf<typeof B.Beachside.connect>().returns.resolves.toEqualTypeOf<B.BeachsideClient>();
});

test("a sandbox has every call", () => {
  expectTypeOf<Results<B.SandboxHandle>>().toExtend<
    Watchable<B.SandboxState> & {
      id: string;
      reference: B.SandboxReference | null;
      capabilities: B.SandboxCapabilities;
      inspect: B.SandboxInfo;
      watch: { yields: B.SandboxState };
      preview: B.Preview;
      waitForPort: void;
      exec: B.ExecOutput;
      submitExec: Op<B.ExecOutput>;
      readTextFile: string;
      writeTextFile: void;
      readFile: Uint8Array;
      writeFile: void;
      readDirectory: B.DirectoryListing;
      listFiles: B.DirectoryEntry[];
      statFile: B.FileStat;
      fileExists: boolean;
      makeDirectory: void;
      removeFile: void;
      copyFile: void;
      moveFile: void;
      readFileStream: { yields: Uint8Array };
      writeFileStream: number;
      walkFiles: { yields: B.WalkEntry };
      readTextLines: { yields: string };
      editFile: void;
      watchFiles: B.FileWatch;
      forwardPort: B.PortForward;
      metrics: B.SandboxMetrics;
      uploadDirectory: void;
      downloadDirectory: B.DownloadResult;
      renew: B.RenewResult;
      submitRenew: Op<B.RenewResult>;
      suspend: B.SuspendResult;
      submitSuspend: Op<B.SuspendResult>;
      resume: B.ResumeResult;
      submitResume: Op<B.ResumeResult>;
      checkSnapshot: B.CheckResult;
      snapshot: { snapshot: B.SnapshotHandle; capture: object; source: object };
      submitSnapshot: Op<B.SnapshotResult>;
      destroy: B.DestroyResult;
      submitDestroy: Op<B.DestroyResult>;
      processes: Record<"start" | "reopen", unknown>;
      terminals: Record<"start" | "reopen", unknown>;
    }
  >();
  expectTypeOf<B.SandboxHandle["exec"]>()
    .parameter(0)
    .toEqualTypeOf<string | readonly string[] | B.ExecInput>();
  expectTypeOf<keyof B.CreateInput>().toEqualTypeOf<
    | ("environment" | "network" | "region" | "labels" | "env")
    | ("mounts" | "requirements" | "resources" | "lifecycle")
  >();
});

test("snapshots, volumes, images, processes and terminals have every call", () => {
  expectTypeOf<Results<B.SnapshotHandle>>().toExtend<
    Artifact<B.SnapshotInfo, B.SnapshotReference> & {
      restore: B.SandboxHandle;
      submitRestore: Op<B.SandboxHandle>;
    }
  >();
  expectTypeOf<Results<B.VolumeHandle>>().toExtend<
    Artifact<B.VolumeInfo, B.VolumeReference> & { at: B.MountSpec }
  >();
  expectTypeOf<Results<B.ImageHandle>>().toExtend<Artifact<B.ImageInfo, B.ImageReference>>();
  expectTypeOf<Results<B.ProcessHandle>>().toExtend<Running<B.TextChunk> & { closeStdin: void }>();
  expectTypeOf<Results<B.ProcessHandle<"bytes">>>().toExtend<Running<B.ByteChunk>>();
  expectTypeOf<Results<B.TerminalHandle>>().toExtend<Running<B.ByteChunk> & { resize: void }>();
  expectTypeOf<B.TerminalHandle>().not.toHaveProperty("closeStdin");
});

test("output, errors and operations have their members", () => {
  expectTypeOf<Results<B.ExecOutput>>().toEqualTypeOf<{
    stdout: Uint8Array;
    stderr: Uint8Array;
    exitCode: number;
    signal: string | null;
    truncated: boolean;
    stdoutText: string;
    stderrText: string;
    stdoutPreview: B.OutputPreview;
    stderrPreview: B.OutputPreview;
  }>();
  expectTypeOf<typeof B.outputText>().returns.toBeString();
  expectTypeOf<B.BeachsideError>().toExtend<{ code: B.ErrorCode; effect: B.Effect }>();
  expectTypeOf<B.OutcomeUnknownError["reference"]>().toEqualTypeOf<B.RecoveryReference>();
  expectTypeOf<B.NonzeroExitError["output"]>().toEqualTypeOf<B.ExecOutput>();
  expectTypeOf<B.WaitAbortedError | B.NoExitCodeError>().toExtend<B.BeachsideError>();

  expectTypeOf<keyof Op<string>>().toEqualTypeOf<"reference" | "durability" | "observe" | "wait">();
  expectTypeOf<Results<B.OperationHandle<string, "exec">>>().toExtend<{
    kind: "exec";
    durability: "process";
    observe: string | null;
    wait: string;
    continue: unknown;
  }>();
  type Narrowed = Extract<B.RecoveredOperation, { kind: "exec" }>;
  expectTypeOf<Results<Narrowed>["wait"]>().toEqualTypeOf<B.ExecOutput>();
  expectTypeOf<keyof B.PreparedAttempt<"create">>().toEqualTypeOf<"kind" | "submit">();
});
