import { conformance } from "../daytona/support.js";
import { withoutChannels } from "../support/channels.js";

withoutChannels();

await conformance("container", "older");
