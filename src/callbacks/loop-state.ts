// What the event loop shares with the thread that watches it. A blocked loop can send no message, so they share memory.

const TICKS = 0;
const BLOCKED_MS = 1;
const SAMPLED_AT = 2;
const NOTE_LENGTH = 3;
const NUMBERS = 4;
const NOTE_BYTES = 4096;

/** How often the loop shows that it turns, and the thread looks. */
export const TICK_MS = 100;

export class LoopState {
  readonly memory: SharedArrayBuffer;
  readonly #numbers: Int32Array;
  readonly #note: Uint8Array;

  constructor(memory = new SharedArrayBuffer(4 * NUMBERS + NOTE_BYTES)) {
    this.memory = memory;
    this.#numbers = new Int32Array(memory, 0, NUMBERS);
    this.#note = new Uint8Array(memory, 4 * NUMBERS);
  }

  tick(): void {
    Atomics.add(this.#numbers, TICKS, 1);
  }

  get ticks(): number {
    return Atomics.load(this.#numbers, TICKS);
  }

  /** A total, which wraps around. Compare two readings with `blockedSince`. */
  get blockedMs(): number {
    return Atomics.load(this.#numbers, BLOCKED_MS);
  }

  blockedSince(reading: number): number {
    return (this.blockedMs - reading) | 0;
  }

  /**
   * Counts the time since any thread last looked. Only two ticks of it count, so a pause of the whole process, in which
   * its lease runs out, passes for no block.
   */
  sample(isBlocked: boolean): void {
    const now = Number(BigInt.asIntN(32, process.hrtime.bigint() / 1_000_000n));
    const ms = (now - Atomics.exchange(this.#numbers, SAMPLED_AT, now)) | 0;
    if (isBlocked && ms > 0) Atomics.add(this.#numbers, BLOCKED_MS, Math.min(ms, 2 * TICK_MS));
  }

  /** Says whose code is running. */
  write(note: Uint8Array | undefined): void {
    const fits = note !== undefined && note.length <= NOTE_BYTES;
    if (fits) this.#note.set(note);
    Atomics.store(this.#numbers, NOTE_LENGTH, fits ? note.length : 0);
  }

  /** It may be garbled, unless the loop is blocked. */
  read(): string {
    return new TextDecoder().decode(this.#note.slice(0, Atomics.load(this.#numbers, NOTE_LENGTH)));
  }
}
