/** From 30 up by Stirling's series, which is then right to ten places. */
function logFactorial(n: number): number {
  if (n < 30) return n < 2 ? 0 : Math.log(n) + logFactorial(n - 1);
  return n * Math.log(n) - n + Math.log(2 * Math.PI * n) / 2 + 1 / (12 * n) - 1 / (360 * n ** 3);
}

/** For a rate: whether so few errors in so many trials have a chance of at most `risk`, which must be under a half. */
export function rulesOut(errors: number, trials: number, risk: number): (rate: number) => boolean {
  const logWays = logFactorial(trials) - logFactorial(errors) - logFactorial(trials - errors);
  return (rate) => {
    if (errors >= trials * rate) return false;
    // Below the mean, the terms of the binomial sum only shrink on the way down.
    let term = Math.exp(logWays + errors * Math.log(rate) + (trials - errors) * Math.log1p(-rate));
    let chance = term;
    for (let count = errors; count > 0 && term > chance * Number.EPSILON; count--) {
      term *= (count * (1 - rate)) / ((trials - count + 1) * rate);
      chance += term;
    }
    return chance <= risk;
  };
}

const HALVINGS = 40;

/** The exact one-sided (Clopper-Pearson) bound: the true rate is above it with a chance of at most `risk`. */
export function upperBound(errors: number, trials: number, risk: number): number {
  const isTooHigh = rulesOut(errors, trials, risk);
  let [low, high] = [0, 1];
  for (let step = 0; step < HALVINGS; step++) {
    const middle = (low + high) / 2;
    if (isTooHigh(middle)) high = middle;
    else low = middle;
  }
  return high;
}

const MOST_TRIALS = 10_000_000;

/** About how many trials, from `trials` up, bring the bound down to `rate`. Undefined past ten million. */
export function trialsNeeded(
  errorsIn: (trials: number) => number,
  { trials, rate, risk }: { trials: number; rate: number; risk: number },
): number | undefined {
  const isEnough = (count: number): boolean => rulesOut(errorsIn(count), count, risk)(rate);
  let [low, high] = [trials, trials + 1];
  while (!isEnough(high)) {
    if (high >= MOST_TRIALS) return undefined;
    [low, high] = [high, Math.min(2 * high, MOST_TRIALS)];
  }
  while (high - low > 1) {
    const middle = Math.floor((low + high) / 2);
    if (isEnough(middle)) high = middle;
    else low = middle;
  }
  return high;
}

/** The exact (Clopper-Pearson) interval that holds the true rate in at least 95% of samples. */
export function intervalOf(hits: number, trials: number): [low: number, high: number] {
  return [1 - upperBound(trials - hits, trials, 0.025), upperBound(hits, trials, 0.025)];
}

export interface Proportion {
  hits: number;
  trials: number;
}

/** Fisher's exact test, one-sided: the chance that `one` gets so many of the hits if both groups have the same rate. */
export function chanceOfSoMany(one: Proportion, other: Proportion): number {
  const logWays = (n: number, k: number): number => logFactorial(n) - logFactorial(k) - logFactorial(n - k);
  const hits = one.hits + other.hits;
  const logAll = logWays(one.trials + other.trials, hits);
  let chance = 0;
  for (let own = one.hits; own <= Math.min(hits, one.trials); own++)
    chance += Math.exp(logWays(one.trials, own) + logWays(other.trials, hits - own) - logAll);
  return Math.min(1, chance);
}
