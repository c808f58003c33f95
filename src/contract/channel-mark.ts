/** Opens the script of a stdio channel, so that a provider's log or a simulator can tell it from a request. */
export const CHANNEL_MARK = ": beachside channel";
