import { vi } from "vitest";

/** For a file whose tests strike or count a guest's requests, which a channel would carry unseen. */
export const withoutChannels = () => void vi.stubEnv("BEACHSIDE_CHANNEL", "off");
