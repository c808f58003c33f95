import * as z from "zod";
import { parse } from "../../contract/parse.js";
import type { SimulatorClock } from "./types.js";

/** A task may return a promise, which `advance` awaits. It must not itself wait on the clock. */
export type Task = () => void | Promise<void>;

interface Alarm {
  readonly at: number;
  readonly task: Task;
}

const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** Real time plus an offset. All of a simulator's alarms share one timer. */
export class Clock implements SimulatorClock {
  /** Soonest first; equal times keep their order. */
  readonly #alarms: Alarm[] = [];
  readonly #running = new Set<Promise<void>>();
  readonly #onError: (error: unknown) => void;
  #offset = 0;
  #timer: NodeJS.Timeout | undefined;
  #advancing: Promise<void> = Promise.resolve();
  #stopped = false;

  constructor(onError: (error: unknown) => void) {
    this.#onError = onError;
  }

  now(): number {
    return Date.now() + this.#offset;
  }

  /** ISO 8601, `ms` from now. */
  iso(ms = 0): string {
    return new Date(this.now() + ms).toISOString();
  }

  /** Returns the function that cancels it. */
  after(ms: number, task: Task): () => void {
    if (this.#stopped) return () => {};
    const alarm = { at: this.now() + ms, task };
    const index = this.#firstAfter(alarm.at);
    this.#alarms.splice(index, 0, alarm);
    if (index === 0) this.#arm();
    return () => {
      const found = this.#alarms.lastIndexOf(alarm, this.#firstAfter(alarm.at) - 1);
      if (found >= 0) this.#alarms.splice(found, 1);
    };
  }

  /** Starts a task now. `advance` and `stop` wait for it, and `close()` reports its failure. */
  run(task: Task): void {
    const running = (async () => task())()
      .catch(this.#onError)
      .finally(() => this.#running.delete(running));
    this.#running.add(running);
  }

  async advance(seconds: number): Promise<void> {
    const ms = parse(z.number().min(0), seconds, "seconds") * 1000;
    await (this.#advancing = this.#advancing.then(() => this.#jump(Math.round(ms))));
  }

  async stop(): Promise<void> {
    this.#stopped = true;
    this.#alarms.length = 0;
    clearTimeout(this.#timer);
    await this.#idle();
  }

  /** Stops at each alarm on the way, so that the alarms it sets count from the right moment. */
  async #jump(ms: number): Promise<void> {
    const offset = this.#offset + ms;
    for (;;) {
      await this.#idle();
      const next = this.#alarms[0];
      if (!next || next.at > Date.now() + offset) break;
      this.#offset = Math.max(this.#offset, next.at - Date.now());
      this.#ring();
    }
    this.#offset = offset;
    this.#arm();
  }

  async #idle(): Promise<void> {
    while (this.#running.size > 0) await Promise.all(this.#running);
  }

  #ring(): void {
    // One at a time, because a task may cancel the next.
    for (let due = this.#firstAfter(this.now()); due > 0; due--) {
      const alarm = this.#alarms[0];
      if (!alarm || alarm.at > this.now()) break;
      this.#alarms.shift();
      this.run(alarm.task);
    }
    this.#arm();
  }

  #arm(): void {
    clearTimeout(this.#timer);
    const next = this.#alarms[0];
    if (!next) return;
    const wait = Math.min(Math.max(next.at - this.now(), 0), LONGEST_TIMER_MS);
    this.#timer = setTimeout(() => this.#ring(), wait).unref();
  }

  #firstAfter(time: number): number {
    let [low, high] = [0, this.#alarms.length];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if ((this.#alarms[middle]?.at ?? Infinity) <= time) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}
