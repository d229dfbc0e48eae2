// Gives out the pool's connections by turns. In order of asking, a run would wait behind a crowd once for each of its statements.

export class Turns {
  #free: number;
  readonly #patienceMs: number;
  /** By party. The first is served next, and then goes to the back. */
  readonly #lines = new Map<string, Set<() => void>>();

  constructor(size: number, patienceMs: number) {
    this.#free = size;
    this.#patienceMs = patienceMs;
  }

  get waiting(): number {
    return [...this.#lines.values()].reduce((sum, { size }) => sum + size, 0);
  }

  /** Throws `whenLate()` if its turn does not come in time. */
  async take<T>(party: string, work: () => Promise<T>, whenLate: () => Error): Promise<T> {
    if (this.#free > 0) this.#free--;
    else await this.#wait(party, whenLate);
    try {
      return await work();
    } finally {
      this.#passOn();
    }
  }

  #wait(party: string, whenLate: () => Error): Promise<void> {
    const line = this.#lines.get(party) ?? new Set();
    this.#lines.set(party, line);
    return new Promise((resolve, reject) => {
      const timer = setTimeout(() => {
        line.delete(enter);
        if (line.size === 0) this.#lines.delete(party);
        reject(whenLate());
      }, this.#patienceMs);
      const enter = (): void => resolve(clearTimeout(timer));
      line.add(enter);
    });
  }

  #passOn(): void {
    const [[party, line] = []] = this.#lines;
    const [next] = line ?? [];
    if (party === undefined || !line || !next) {
      this.#free++;
      return;
    }
    line.delete(next);
    this.#lines.delete(party);
    if (line.size > 0) this.#lines.set(party, line);
    next();
  }
}
