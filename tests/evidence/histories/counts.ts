/** How often each thing happened, under names such as `calls: exec`. */
export class Counts extends Map<string, number> {
  add(group: string, name: string, times = 1) {
    this.merge([[`${group}: ${name}`, times]]);
  }

  merge(other: Iterable<readonly [string, number]>) {
    for (const [key, times] of other) this.set(key, (this.get(key) ?? 0) + times);
  }

  of(group: string) {
    const prefix = `${group}: `;
    const found = [...this].filter(([key]) => key.startsWith(prefix));
    return Object.fromEntries(found.map(([key, times]) => [key.slice(prefix.length), times]));
  }

  total(group: string) {
    return Object.values(this.of(group)).reduce((sum, times) => sum + times, 0);
  }
}
