// A plan that has been retried has rows in several visits. Each step keeps its `call` through all of them.
import { type ActionRow, stands } from './action-row.ts';
import type { Entry } from './entries.ts';

/** In whose name a plan that has stopped undoes its own steps. */
export const THE_PLAN = 'the plan';

/** The latest row of each step, in order, of the plan that this visit commits. Empty for any other visit. */
export function stepsOfPlan(rows: ActionRow[], { strand, visit, data }: Entry<'message'>): ActionRow[] {
  const first = data.retries ?? visit;
  const own = rows.filter((row) => row.inPlan && row.strand === strand && row.visit >= first && row.visit <= visit);
  const latest = new Map(own.toSorted((a, b) => a.visit - b.visit).map((row) => [row.call, row]));
  return [...latest.values()].sort((a, b) => a.call - b.call);
}

/** A retry leaves such a step as it is, and asks for every other again. */
export function isMade(row: ActionRow): boolean {
  return stands(row) || row.status === 'duplicate';
}
