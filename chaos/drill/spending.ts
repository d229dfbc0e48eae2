// What a drill's model calls cost: what is expected, what is spent, and the budget that ends it.
import { formatDollars } from '../../src/api/cost.ts';
import type { TraceEntry } from '../../src/api/resources.ts';
import { BelayError } from '../../src/errors/errors.ts';
import { whyInexact } from '../../src/models/cost.ts';
import { count } from '../../src/values/text.ts';
import { entriesOf, sum } from './trace.ts';

/** Once either is reached, no run starts. */
export interface Budget {
  usd?: number;
  /** Requests to models. */
  calls?: number;
}

export interface Spent {
  /** Baselines, repeats and controls among them. */
  runs: number;
  /** Requests to models. A reply from a recording is none. */
  calls: number;
  usd: number;
  /** Models that have no price, and so are not in `usd`. */
  unpriced: string[];
}

export class Spending {
  readonly spent: Spent = { runs: 0, calls: 0, usd: 0, unpriced: [] };
  readonly #budget: Budget;

  constructor(budget: Budget = {}) {
    this.#budget = budget;
  }

  add(trace: readonly TraceEntry[]): void {
    const { spent } = this;
    const requests = [...entriesOf(trace, 'model-reply'), ...entriesOf(trace, 'model-failure')];
    const made = requests.map(({ data }) => data).filter(({ replayed }) => !replayed);
    const unpriced = made.filter((data) => whyInexact(data) === 'unpriced').map(({ model }) => model);
    spent.runs++;
    spent.calls += made.length;
    spent.usd = Number((spent.usd + sum(made.map(({ cost = 0 }) => cost))).toFixed(12));
    spent.unpriced = [...new Set([...spent.unpriced, ...unpriced])];
  }

  /** Throws if no more runs may start. */
  check(): void {
    const { usd = Infinity, calls = Infinity } = this.#budget;
    const { spent } = this;
    if (usd < Infinity && spent.unpriced.length > 0) {
      const fix = 'Give it a price in the config, or give the budget in calls.';
      throw new BelayError('drill_ended', `A budget in dollars cannot be kept: ${noPrice(spent)}. ${fix}`);
    }
    if (spent.usd < usd && spent.calls < calls) return;
    const limit = spent.calls < calls ? formatDollars(usd) : count(calls, 'model call');
    throw new BelayError('drill_ended', `Its budget of ${limit} is spent.`);
  }

  /** What so many more runs will take, at the mean of those so far, in a sentence or two. */
  expect(runs: number): string {
    const { spent } = this;
    const share = runs / Math.max(1, spent.runs);
    const more = { ...spent, calls: Math.round(spent.calls * share), usd: spent.usd * share };
    const { usd = Infinity, calls = Infinity } = this.#budget;
    const isShort = spent.calls + more.calls > calls || spent.usd + more.usd > usd;
    return `Expect ${more.calls > 0 ? 'about ' : ''}${callsAndCost(more)}.${isShort ? ' The budget will not cover that.' : ''}`;
  }
}

const noPrice = ({ unpriced }: Spent): string => `${unpriced.join(' and ')} ${unpriced[1] ? 'have' : 'has'} no price`;

export function callsAndCost(spent: Spent): string {
  if (spent.calls === 0) return 'no model call';
  const calls = count(spent.calls, 'model call');
  if (spent.unpriced.length === 0) return `${calls} and ${formatDollars(spent.usd)}`;
  return `${calls}, at ${spent.usd > 0 ? `over ${formatDollars(spent.usd)}` : 'an unknown cost'}: ${noPrice(spent)}`;
}
