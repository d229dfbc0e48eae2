// The half of the gate that decides, under the run's lock. A write's verdict, row, reservations and review commit together.

import {
  type Concern,
  confirmation,
  nextReview,
  roleClearance,
  rolesThatApproved,
  type Verdict,
} from '../../policies/verdict.ts';
import { viewerOf, visibleOutcome } from '../../policies/visibility/views.ts';
import { watchedOf, withoutValues } from '../../policies/watching.ts';
import { personIn } from '../../src/api/person.ts';
import type { ReviewDetails } from '../../src/api/resources.ts';
import type { ActionSpec } from '../../src/define/action.ts';
import { failure } from '../../src/errors/errors.ts';
import { limits } from '../../src/limits.ts';
import { type ActionRow, type ActionState, stands } from '../../src/record/action-row.ts';
import type { RunRow } from '../../src/record/run-row.ts';
import { after, backoffMs, SECOND_MS } from '../../src/time/duration.ts';
import { fingerprint } from '../../src/values/json.ts';
import { atGate } from '../restore/doubt.ts';
import { relatedView } from '../runs/views.ts';
import type { Deployment, Runtime } from '../runtime.ts';
import { Conflict, type Queryable } from '../store/database/database.ts';
import { lockNames } from '../store/database/locks.ts';
import type { ReviewRow } from '../store/reviews/reviews.ts';
import { amend, getAction, insertAction, isKept, keyHolders, lockNameOf, reserve } from '../store/writes/ledger.ts';
import { totalWith } from '../store/writes/shares.ts';
import { apply, type Ledger } from '../writes/engine.ts';
import type { WriteEvent } from '../writes/events.ts';
import { hasUnread } from '../writes/table.ts';
import { askApproval, gateOn } from './approval.ts';
import { concernsOfDemands } from './asking-again.ts';
import {
  approvalsThatStand,
  eventOfDuplicate,
  KEY_IS_USED,
  overruledBefore,
  type PlanLine,
  precedentOf,
  repeatOf,
} from './earlier-writes.ts';
import { factsOfInspection, type Inspection, sameInputAmong } from './inspect.ts';
import { pendingEdit, refuseEdit, wasPutBack } from './refused-edit.ts';
import { convertsAnew, judgedInput } from './values.ts';
import { recordOfWatch, sortGuards, watchOn } from './watched.ts';

/** The writes of one turn or one plan. */
interface Batch {
  run: RunRow;
  /** The plan's own writes have changed the snapshots, so only guards and deny rules are asked again. */
  midPlan?: boolean;
  /** Its other writes, which are not being judged now. */
  siblings: ActionRow[];
}

/** Throws `Conflict` if what was inspected has changed since. */
export async function giveVerdicts(ledger: Ledger, batch: Batch, inspections: Inspection[]): Promise<ActionRow[]> {
  const { tx } = ledger;
  const { run } = batch;
  if (tx.cancel || tx.status !== 'running') throw new Conflict();
  const names = inspections.flatMap(({ key, shares }) => [...(key ? [key] : []), ...shares.map(({ name }) => name)]);
  // Two runs on one subject must not each miss the other's write.
  if (run.subject !== null && inspections.some(({ write }) => !('status' in write) || write.status === 'proposed'))
    names.push(lockNameOf(run, 'subject', run.subject));
  if (run.callHash) names.push(run.callHash);
  await lockNames(tx, names);
  const rows: ActionRow[] = [];
  for (const { write } of inspections) rows.push('status' in write ? write : await insertAction(tx, write));
  const plan = [...batch.siblings, ...inspections.map(({ write, title, input }) => ({ ...write, title, input }))];
  for (const [index, inspection] of inspections.entries()) {
    const row = rows[index] as ActionRow;
    const edit = await pendingEdit(tx, row);
    const ruled = await giveVerdict(ledger, { ...batch, plan, edit }, inspection, row);
    // The rest of the plan was inspected with that edit in it, so it waits for the next round.
    if (edit && row.inPlan && wasPutBack(ruled)) return Promise.all(rows.map(({ id }) => getAction(tx, id)));
    rows[index] = ruled;
  }
  return rows;
}

interface Weighed extends Verdict {
  /** Those of guards, which are asked again in the middle of a plan too. `concerns` are those of rules. */
  doubts: Concern[];
}

/** What guards and rules say of a write, with the totals as they stand. */
export async function weigh(
  db: Queryable,
  deployment: Deployment & Pick<Runtime, 'given'>,
  run: RunRow,
  inspection: Inspection,
): Promise<Weighed> {
  const { write, denial, fired, shares, originalId } = inspection;
  if (denial) return { denial, fired, concerns: [], doubts: [] };
  const totals: Record<string, number> = {};
  // A repeat adds nothing to a total.
  for (const share of shares)
    totals[share.total] = originalId
      ? 0
      : (deployment.given?.totalWith(share) ?? (await totalWith(db, share, write.id)));
  const watch = await watchOn(db, deployment, run, inspection);
  const verdict = watch.judge(write.name, { ...factsOfInspection(run, inspection), totals });
  const guards = sortGuards(deployment, run, watch, inspection);
  const { checks = [], reasons = [] } = verdict.watched ?? {};
  const watched = watchedOf([...checks, ...guards.checks], [...reasons, ...guards.reasons]);
  // A rule's denial comes first: a guard's reason may tell of a record that is not this actor's.
  const denied = verdict.denial ?? guards.objection;
  return { ...verdict, denial: denied, doubts: guards.concerns, watched, fired: [...fired, ...verdict.fired] };
}

async function giveVerdict(
  ledger: Ledger,
  { run, midPlan, plan, edit }: Batch & { plan: PlanLine[]; edit: ReviewRow | undefined },
  inspection: Inspection,
  row: ActionRow,
): Promise<ActionRow> {
  const { tx, policy } = ledger;
  const { input, parsed = null, title, before, exactBefore, key, resource = null, records } = inspection;
  const reservations = [...(key ? [{ name: key, amount: 0 }] : []), ...inspection.shares];
  const read = { input, parsed, title, before, exactBefore, resource, records, reserves: reservations.length > 0 };
  // Before all else: a write that has been sent is past being denied, and the state may hold it already.
  const restored = await atGate(ledger, run, { ...row, input }, key);
  if (restored.doubt) {
    if (row.status !== 'proposed') return apply(ledger, row, restored.doubt);
    await reserve(tx, row, reservations);
    return apply(ledger, row, { ...restored.doubt, judged: { ...read, cleared: row.cleared, demands: row.demands } });
  }
  if (hasUnread({ row, run: tx })) return apply(ledger, row, { is: 'interrupted', input, parsed, title });
  const holders = key ? await keyHolders(tx, key, row.id) : [];
  const original = sameInputAmong(holders, input);
  if (original?.id !== inspection.originalId) throw new Conflict();
  const end = (event: WriteEvent): Promise<ActionRow> =>
    edit && event.is === 'denied' ? refuseEdit(ledger, row, edit, event) : apply(ledger, row, event);

  // Before guards and rules: the state holds the first write by now, and they would deny this one for that.
  const arrival = { ledger, run, row: { ...row, input, title }, batch: plan };
  const precedent =
    inspection.denial && !inspection.unreadable ? {} : await precedentOf(arrival, { hasKey: Boolean(key), before });
  if (precedent.refusal)
    return end({ is: 'denied', input, title, error: precedent.refusal, note: { policy: policy.version } });
  if (precedent.original) {
    // A reviewer may have changed the first, and the receipt is for what was written.
    const written = stands(precedent.original) ? precedent.original : arrival.row;
    return end(
      eventOfDuplicate({ ...row, input: written.input, title: written.title }, precedent.original, {
        policy: policy.version,
      }),
    );
  }

  // A model hears at once that the state cannot be read, and so does whoever may have mistyped an id. A plan or an
  // approval is worth waiting for.
  const isPatient = !edit && (row.inPlan || row.version > 0);
  if (inspection.unreadable && isPatient && row.checks + 1 < limits.recheckRounds) {
    const checks = row.checks + 1;
    // A drill's outage is counted in calls, so the minute that a real one is given would only hold the drill up.
    const pauseMs = run.drillId ? SECOND_MS / 4 : backoffMs(checks, SECOND_MS);
    return amend(tx, row, { checks, dueAt: after(tx.now, pauseMs) });
  }

  const { denial, fired, ...ruled } = await weigh(tx, ledger, run, inspection);
  const note = { policy: policy.version, fired };
  if (denial) {
    // The snapshot is not shown: the reason for the denial may be that it is somebody else's.
    const { error } = visibleOutcome(policy, viewerOf(run), { ...row, before, error: denial });
    const deniedOn = inspection.objection && policy.data.has(row.name) ? before : undefined;
    return end({ is: 'denied', input, title, error, deniedOn, watched: row.watched ? null : undefined, note });
  }
  if (original) return end(eventOfDuplicate(arrival.row, original, note));

  await reserve(tx, row, reservations);
  const hasChanged = fingerprint([input, before]) !== fingerprint([row.input, row.before]);
  const isStale = (!midPlan && hasChanged) || convertsAnew(row, inspection);
  const { cleared: own, demands } = isStale ? voidApprovals(row, inspection) : row;
  const cleared = precedent.interrupted ? await approvalsThatStand(ledger, precedent.interrupted, inspection) : own;
  const raised = [...(midPlan ? [] : ruled.concerns), ...ruled.doubts];
  const recorded = recordOfWatch(ledger, row, { watched: ruled.watched, raised, before });
  const judged = { ...read, cleared, demands, ...recorded };
  const noted = { ...note, watched: withoutValues(recorded.watched ?? undefined) };

  const spec = ledger.catalog.find(run, 'action', row.name)?.spec;
  const repeats = [
    ...(precedent.repeat ? [precedent.repeat] : []),
    ...holders.map((holder) => repeatOf(ledger, holder, KEY_IS_USED)),
    ...(await overruledBefore(arrival)),
  ];
  // A repeat comes first, since it is not looked for again.
  const concerns = [
    ...(precedent.repeat ? [precedent.repeat.concern] : []),
    ...restored.concerns,
    ...withConfirmation(run, spec, raised),
    ...(await concernsOfDemands(ledger, row, demands)),
    ...repeats.filter((repeat) => repeat !== precedent.repeat).map((repeat) => repeat.concern),
  ];
  const terms = nextReview(concerns, cleared);
  if (run.shadowOf) return apply(ledger, row, { is: 'passed', judged, note: { ...noted, heldFor: terms?.role } });

  function details(): ReviewDetails {
    const reversal = { undoWithinMs: spec?.undoWindowMs, holdMs: spec?.holdMs };
    // The rest is for the staff.
    if (terms && personIn(terms.role)) return reversal;
    const related = repeats.flatMap(({ earlier }) => (isKept(earlier) ? [] : [relatedView(earlier)]));
    const steps = plan.toSorted((a, b) => a.call - b.call);
    return {
      before: before ?? undefined,
      after: inspection.preview,
      ...reversal,
      expected: isStale && row.cleared.length > cleared.length ? (row.before ?? undefined) : undefined,
      related: related.length > 0 ? related : undefined,
      plan: row.inPlan ? steps.map((step) => ({ action: step.name, title: step.title, input: step.input })) : undefined,
    };
  }
  const topic = { on: 'action', name: row.name, actionId: row.id, clears: terms?.clears } as const;
  const gate =
    row.status === 'proposed' && row.cleared.length + cleared.length === 0 ? gateOn(policy, run, row) : undefined;
  const shown = () => ({ topic, title, input, details: details() });
  const { review } = await askApproval(ledger, { stated: row, concerns, terms, gate, shown });
  if (!review) return apply(ledger, row, { is: 'passed', judged, note: noted });
  return apply(ledger, row, {
    is: 'needs-review',
    judged,
    reviewId: review.id,
    deadline: review.deadline,
    note: noted,
  });
}

/** The user is asked before any reviewer, since they are waiting. */
export function withConfirmation(run: RunRow, spec: ActionSpec | undefined, raised: Concern[]): Concern[] {
  return spec?.confirmWithinMs ? [confirmation(run.actor.id, spec.confirmWithinMs), ...raised] : raised;
}

/** An approval is for one input and one snapshot. Whoever gave one is asked again, even if no rule asks any more. */
function voidApprovals(row: ActionRow, inspection: Inspection): Pick<ActionState, 'cleared' | 'demands'> {
  const { code, message, fix } = failure('state_changed', 'The state has changed since this was approved.');
  const approvers = rolesThatApproved(row.cleared);
  const roles = approvers.filter((role) => !personIn(role));
  // The user was shown no state, so only another input takes their word back.
  const confirmed =
    fingerprint(judgedInput(inspection)) === fingerprint(judgedInput(row)) ? approvers.filter(personIn) : [];
  const kept = row.demands.filter(({ by }) => !roles.includes(by));
  return {
    cleared: confirmed.map(roleClearance),
    demands: [...kept, ...roles.map((by) => ({ by, code, message, fix }))],
  };
}
