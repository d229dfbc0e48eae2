import { InvalidArgumentError } from 'commander';
import type { Budget } from '../../../chaos/drill/spending.ts';

/** Takes "5usd" or "300calls", or both with a comma between. A shell would swallow "$5", though that is taken too. */
export function budgetFrom(text: string, earlier: Budget = {}): Budget {
  const budget = { ...earlier };
  for (const part of text.split(',').map((one) => one.trim())) {
    const [, usd, calls] = /^(?:(\d*\.?\d+) ?usd|(\d+) ?calls?)$/i.exec(part.replace(/^\$(.+)/, '$1usd')) ?? [];
    const [unit, amount] = usd ? (['usd', Number(usd)] as const) : (['calls', Number(calls)] as const);
    if (!(amount > 0)) throw new InvalidArgumentError('Give more than 0 with its unit, as in 5usd or 300calls.');
    if (unit in budget) throw new InvalidArgumentError(`It has two limits in ${unit}. Give one.`);
    budget[unit] = amount;
  }
  return budget;
}
