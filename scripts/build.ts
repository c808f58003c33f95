// Builds dist/: the bundles and their declarations.
import { execFileSync } from "node:child_process";
import { rmSync } from "node:fs";
import { bundle } from "./bundle.js";

rmSync("dist", { recursive: true, force: true });
await bundle("dist");
execFileSync("tsc", ["--project", "tsconfig.build.json"], { stdio: "inherit" });
