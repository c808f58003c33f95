/** For a sandbox that only its maker will use. It is renewed while they live, and expires if they die. */
export const THROW_AWAY = { lifetimeSeconds: 900, keepAlive: true } as const;
