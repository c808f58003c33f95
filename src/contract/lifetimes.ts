/**
 * The lifetime of a sandbox that only its creating process uses. It is renewed while that process
 * lives, and expires if it dies.
 */
export const THROW_AWAY = { lifetimeSeconds: 900, keepAlive: true } as const;
