import { adapterSuite } from "beachside/adapter/testing";
import { startBoxdSimulator } from "beachside/simulators";
import { afterAll } from "vitest";

process.env.no_grpc_proxy = "127.0.0.1";

const simulator = await startBoxdSimulator();
afterAll(() => simulator.close());

adapterSuite({ name: "boxd", connect: () => simulator.adapter(), previewPort: 3000 });
