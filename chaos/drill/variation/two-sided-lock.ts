/** Lets any number of one side work at once, and never both sides. Those who wait go in the order in which they came. */
export class TwoSidedLock<Side> {
  #last: { side?: Side; start: Promise<unknown>; end: Promise<unknown> } = {
    start: Promise.resolve(),
    end: Promise.resolve(),
  };

  take<Result>(side: Side, work: () => Promise<Result>): Promise<Result> {
    const { side: lastSide, start: lastStart, end } = this.#last;
    const start = side === lastSide ? lastStart : end;
    const result = start.then(work);
    this.#last = { side, start, end: Promise.allSettled([end, result]).then(() => {}) };
    return result;
  }
}
