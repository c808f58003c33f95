import { bindAdapter } from "beachside/adapter";
import { adapterSuite, modelSuite } from "beachside/adapter/testing";
import { acmeAdapter } from "./adapter.js";

const acme = bindAdapter(acmeAdapter, { token: "acme_example" }, { region: "eu" });

adapterSuite(acme);
modelSuite(acme);
