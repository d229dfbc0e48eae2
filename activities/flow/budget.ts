// What a whole run may spend, across its visits and branches.
import { readKindsAgain, readWithin } from '../../runtime/store/runs/journal.ts';
import { formatDollars } from '../../src/api/cost.ts';
import { type Failure, failure } from '../../src/errors/errors.ts';
import type { Entry } from '../../src/record/entries.ts';
import { ask, type Move, type Strand } from './strand.ts';

/** Undefined while the run may make another request. It counts from the last time that a person granted it. */
export async function spentRunBudget(strand: Strand): Promise<Failure | undefined> {
  const { tokens = Infinity, usd = Infinity } = strand.runtime.catalog.flow(strand.run)?.spec.budget ?? {};
  if (tokens === Infinity && usd === Infinity) return undefined;
  const entries = await readCharges(strand);
  const granted = entries.findLastIndex((entry) => entry.kind === 'reviewer-note' && entry.data.renewsBudget);
  const spent = spentIn(entries.slice(granted + 1));
  const over = (what: string, limit: string): Failure =>
    failure('budget_spent', `The run has spent ${what}, and its budget is ${limit}.`);
  if (spent.tokens >= tokens) return over(`${spent.tokens} tokens`, `${tokens}`);
  return spent.usd >= usd ? over(formatDollars(spent.usd), formatDollars(usd)) : undefined;
}

/** A branch leaves the question to the main strand, so that a person is asked once for all. */
export function outOfBudget(strand: Strand, spent: Failure): Move {
  return strand.isMain ? ask(spent) : { do: 'pause', waitingFor: 'budget' };
}

/** With those of its own branches. */
export async function tokensOfBranch(strand: Strand, branch: string): Promise<number> {
  if (strand.hasUnsaved) await strand.save();
  return spentIn(await readWithin(strand.runtime.db, strand.run.id, branch, ['model-reply', 'model-failure'])).tokens;
}

async function readCharges(strand: Strand): Promise<Entry[]> {
  if (strand.hasUnsaved) await strand.save();
  return readKindsAgain(strand.runtime.db, strand.run.id, ['model-reply', 'model-failure', 'reviewer-note']);
}

/** A reply that was thrown away has been paid for too. */
function spentIn(entries: Entry[]): { tokens: number; usd: number } {
  const spent = { tokens: 0, usd: 0 };
  for (const { kind, data } of entries) {
    if (kind !== 'model-reply' && kind !== 'model-failure') continue;
    spent.tokens += data.tokens ? data.tokens.input + data.tokens.output : 0;
    spent.usd += data.cost ?? 0;
  }
  return spent;
}
