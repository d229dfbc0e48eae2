// Some reviews have no rule behind them, only an earlier review. They go to the same people, on terms that are no looser.
import type { ReviewHandling } from '../../policies/policy.ts';
import { type Concern, concern } from '../../policies/verdict.ts';
import { APPROVAL_DECISIONS } from '../../src/api/resources.ts';
import { type ActionRow, type Demand, PLAN_EDITED } from '../../src/record/action-row.ts';
import { approvalsAt, type ReviewRow } from '../store/reviews/reviews.ts';
import type { Ledger } from '../writes/engine.ts';

export function termsAfter({ approvals, excluded, allowed, reservedFor }: ReviewRow): ReviewHandling {
  // A list of decisions also lets a user edit their own write, so one that no rule has given is not passed on.
  const isFromRule = reservedFor !== null || allowed.length < APPROVAL_DECISIONS.length;
  return { approvals, notStarter: excluded.length > 0, decisions: isFromRule ? allowed : undefined };
}

export async function concernsOfDemands({ tx, policy }: Ledger, row: ActionRow, demands: Demand[]): Promise<Concern[]> {
  const earlier = demands.length > 0 ? await approvalsAt(tx, row.runId, row) : [];
  return demands.map(({ by, ...reason }) => {
    const isOwn = reason.code !== PLAN_EDITED;
    const source = earlier.findLast(({ role, call, decisions }) => {
      const isEdited = decisions.at(-1)?.body.decision === 'edit';
      return role === by && (isOwn ? call === row.call : call < row.call && isEdited);
    });
    const { decisions, ...people } = source ? termsAfter(source) : {};
    // What a rule lets a reviewer do to one step says nothing of the next.
    return { ...concern(policy, reason, by), ...people, decisions: isOwn ? decisions : undefined };
  });
}
