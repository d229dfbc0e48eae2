// How things stand now around a write that waits for approval. The review itself never changes, so it cannot say.

import { roleClearance } from '../../policies/verdict.ts';
import type { PlanStepState } from '../../src/api/deciding.ts';
import type { ReviewContext } from '../../src/api/resources.ts';
import { agentOf, isAgent } from '../../src/define/steps.ts';
import { MAIN_STRAND } from '../../src/protocol/activities.ts';
import { type ActionRow, isUnsent, PLAN_EDITED } from '../../src/record/action-row.ts';
import { type Entry, ofKind } from '../../src/record/entries.ts';
import { stepsOfPlan } from '../../src/record/plans.ts';
import type { RunRow } from '../../src/record/run-row.ts';
import type { Runtime } from '../runtime.ts';
import type { ReviewRow } from '../store/reviews/reviews.ts';
import { actionsWithin, isOvertaken } from '../store/writes/ledger.ts';
import { obstacleToUndo } from '../writes/engine.ts';

type Standing = Pick<ReviewContext, 'plan' | 'returnsToAgent' | 'overtaken'>;

/** `entries` hold the run's messages and outputs. */
export async function standingOf(
  runtime: Runtime,
  run: RunRow,
  review: ReviewRow,
  entries: Entry[],
): Promise<Standing> {
  const { topic, kind, status, details, createdAt, now } = review;
  if (kind !== 'approval' || topic.on !== 'action') return {};
  const rows = await actionsWithin(runtime.db, run.id, review.strand);
  const row = rows.find(({ id }) => id === topic.actionId) as ActionRow;
  const overtaken = status === 'open' && 'before' in details && (await isOvertaken(runtime.db, row, createdAt));
  const own = entries.filter(({ strand }) => strand === row.strand);
  const opening = ofKind(own, 'message').find(({ visit }) => visit === row.visit);
  if (!row.inPlan || !opening) return { overtaken };

  const steps = stepsOfPlan(rows, opening);
  const isUntouched = steps.every(({ attempts }) => attempts === 0);
  return {
    overtaken,
    plan: steps.map((step) => stateOf(step, now)),
    returnsToAgent: isUntouched && hasAuthor(runtime, run, row, own),
  };
}

function stateOf(step: ActionRow, now: Date): PlanStepState {
  const { id, name: action, title, input, status, demands, cleared } = step;
  const isUnchecked = demands.some(({ code, by }) => code === PLAN_EDITED && !cleared.includes(roleClearance(by)));
  return {
    id,
    action,
    title,
    input,
    status,
    stale: isUnsent(step) && isUnchecked,
    undoable: !obstacleToUndo(step, now),
  };
}

/** A plan that is sent back goes to the agent that last proposed the step. One that a route has made up has none. */
function hasAuthor({ catalog }: Runtime, run: RunRow, { name, strand }: ActionRow, entries: Entry[]): boolean {
  const proposal = ofKind(entries, 'output').findLast(({ data }) => data.plan.some(({ action }) => action === name));
  const opening = ofKind(entries, 'message').find(({ visit }) => visit === proposal?.visit);
  const step = opening && catalog.step(run, opening.data.message.to);
  return strand === MAIN_STRAND ? isAgent(step) : agentOf(step) !== undefined;
}
