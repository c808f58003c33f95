const CLOCK = new Intl.DateTimeFormat(undefined, {
  hour: "2-digit",
  minute: "2-digit",
  second: "2-digit",
  fractionalSecondDigits: 3,
  hourCycle: "h23",
});

/** @param {number} at */
export function clock(at) {
  return CLOCK.format(at);
}

/** @param {number} ms */
export function duration(ms) {
  const seconds = Math.floor(ms / 1000);
  const minutes = Math.floor(seconds / 60);
  if (seconds < 1) return `${Math.max(0, Math.round(ms))} ms`;
  if (minutes < 1) return `${(ms / 1000).toFixed(1)} s`;
  if (minutes < 60) return `${minutes} min ${seconds % 60} s`;
  return `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

/**
 * @param {number} count
 * @param {string} words
 */
export function counted(count, words) {
  return `${count.toLocaleString()} ${words}`;
}

/** @param {Readonly<Record<string, string>>} labels */
export function pairs(labels) {
  return Object.entries(labels).map(([key, value]) => `${key}=${value}`);
}
