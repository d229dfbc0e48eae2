// The half of the gate that decides, under the run's lock. A write's verdict, row, reservations and review commit together.

import { type Concern, concern, judge, nextReview, rolesThatApproved, type Verdict } from '../../policies/verdict.ts';
import { viewerOf, visibleOutcome } from '../../policies/visibility/views.ts';
import type { ReviewDetails } from '../../src/api/resources.ts';
import { failure } from '../../src/errors/errors.ts';
import { limits } from '../../src/limits.ts';
import { type ActionRow, type ActionState, stands } from '../../src/record/action-row.ts';
import type { RunRow } from '../../src/record/run-row.ts';
import { after, backoffMs, SECOND_MS } from '../../src/time/duration.ts';
import { asText, fingerprint } from '../../src/values/json.ts';
import { clip } from '../../src/values/text.ts';
import { relatedView } from '../runs/views.ts';
import type { Deployment } from '../runtime.ts';
import { Conflict, type Queryable } from '../store/database/database.ts';
import { lockNames } from '../store/database/locks.ts';
import { overrulings } from '../store/reviews/reviews.ts';
import {
  amend,
  getAction,
  insertAction,
  isKept,
  type KeyHolder,
  keyHolders,
  reserve,
  totalWith,
  unknownWrites,
} from '../store/writes/ledger.ts';
import { apply, type Ledger } from '../writes/engine.ts';
import type { WriteEvent } from '../writes/events.ts';
import { askApproval, gateOn } from './approval.ts';
import { factsOfInspection, type Inspection, sameInputAmong } from './inspect.ts';
import { isVariation } from './variation.ts';

/** The writes of one turn or one plan. */
interface Batch {
  run: RunRow;
  /** The plan's own writes have changed the snapshots, so only guards and deny rules are asked again. */
  midPlan?: boolean;
  /** Its other writes, which are not being judged now. */
  siblings: ActionRow[];
}

type PlanLine = Pick<ActionRow, 'call' | 'name' | 'title' | 'input'>;

/** Throws `Conflict` if what was inspected has changed since. */
export async function giveVerdicts(ledger: Ledger, batch: Batch, inspections: Inspection[]): Promise<ActionRow[]> {
  const { tx } = ledger;
  if (tx.cancel || tx.status !== 'running') throw new Conflict();
  const names = inspections.flatMap(({ key, shares }) => [...(key ? [key] : []), ...shares.map(({ name }) => name)]);
  await lockNames(tx, names);
  const rows: ActionRow[] = [];
  for (const { write } of inspections) rows.push('status' in write ? write : await insertAction(tx, write));
  const plan = [...batch.siblings, ...inspections.map(({ write, title, input }) => ({ ...write, title, input }))];
  for (const [index, inspection] of inspections.entries()) {
    rows[index] = await giveVerdict(ledger, { ...batch, plan }, inspection, rows[index] as ActionRow);
  }
  return rows;
}

/** What guards and rules say of a write, with the totals as they stand. */
export async function weigh(
  db: Queryable,
  { policy }: Deployment,
  run: RunRow,
  inspection: Inspection,
): Promise<Verdict> {
  const { write, denial, fired, shares, originalId } = inspection;
  if (denial) return { denial, fired, concerns: [] };
  const totals: Record<string, number> = {};
  // A repeat adds nothing to a total.
  for (const share of shares) totals[share.total] = originalId ? 0 : await totalWith(db, share, write.id);
  const verdict = judge(policy, write.name, { ...factsOfInspection(run, inspection), totals });
  // A rule's denial comes first: a guard's reason may tell of a record that is not this actor's.
  return { ...verdict, denial: verdict.denial ?? inspection.objection, fired: [...fired, ...verdict.fired] };
}

async function giveVerdict(
  ledger: Ledger,
  { run, midPlan, plan }: Batch & { plan: PlanLine[] },
  inspection: Inspection,
  row: ActionRow,
): Promise<ActionRow> {
  const { tx, policy } = ledger;
  const { input, title, before, key, resource = null } = inspection;
  const holders = key ? await keyHolders(tx, key, row.id) : [];
  const original = sameInputAmong(holders, input);
  if (original?.id !== inspection.originalId) throw new Conflict();

  // A model hears at once that the state cannot be read. A plan or an approval is worth waiting for.
  const isPatient = row.inPlan || row.version > 0;
  if (inspection.unreadable && isPatient && row.checks + 1 < limits.recheckRounds) {
    const checks = row.checks + 1;
    return amend(tx, row, { checks, dueAt: after(tx.now, backoffMs(checks, SECOND_MS)) });
  }

  const { denial, fired, ...ruled } = await weigh(tx, ledger, run, inspection);
  const note = { policy: policy.version, fired };
  if (denial) {
    // The snapshot is not stored: the reason for the denial may be that it is somebody else's.
    const { error } = visibleOutcome(policy, viewerOf(run), { ...row, before, error: denial });
    return apply(ledger, row, { is: 'denied', input, title, error, note });
  }
  if (original) return apply(ledger, row, eventOfRepeat({ ...row, input, title }, original, note));

  const reservations = [...(key ? [{ name: key, amount: 0 }] : []), ...inspection.shares];
  await reserve(tx, row, reservations);
  const isStale = !midPlan && fingerprint([input, before]) !== fingerprint([row.input, row.before]);
  const { cleared, demands } = isStale ? voidApprovals(row) : row;
  const judged = { input, title, before, resource, reserves: reservations.length > 0, cleared, demands };

  const repeats = await repeatsOf(ledger, run, row, inspection, holders);
  const concerns = [
    ...(midPlan ? [] : ruled.concerns),
    ...inspection.concerns,
    ...demands.map(({ by, ...reason }) => concern(policy, reason, by)),
    ...repeats.map((repeat) => repeat.concern),
  ];
  const terms = nextReview(concerns, cleared);
  if (run.shadowOf) return apply(ledger, row, { is: 'passed', judged, note: { ...note, heldFor: terms?.role } });

  function details(): ReviewDetails {
    const spec = ledger.catalog.find(run, 'action', row.name)?.spec;
    const related = repeats.flatMap(({ earlier }) => (isKept(earlier) ? [] : [relatedView(earlier)]));
    const steps = plan.toSorted((a, b) => a.call - b.call);
    return {
      before: before ?? undefined,
      after: inspection.preview,
      undoWithinMs: spec?.undoWindowMs,
      holdMs: spec?.holdMs,
      expected: isStale && row.cleared.length > 0 ? (row.before ?? undefined) : undefined,
      related: related.length > 0 ? related : undefined,
      plan: row.inPlan ? steps.map((step) => ({ action: step.name, title: step.title, input: step.input })) : undefined,
    };
  }
  const topic = { on: 'action', name: row.name, actionId: row.id, clears: terms?.clears } as const;
  const gate = row.status === 'proposed' && row.cleared.length === 0 ? gateOn(policy, run, row) : undefined;
  const shown = () => ({ topic, title, input, details: details() });
  const { review } = await askApproval(ledger, { stated: row, concerns, terms, gate, shown });
  if (!review) return apply(ledger, row, { is: 'passed', judged, note });
  return apply(ledger, row, { is: 'needs-review', judged, reviewId: review.id, deadline: review.deadline, note });
}

/** The same key and input as an earlier write: this one gets its receipt, once there is one that will stand. */
function eventOfRepeat(row: ActionRow, original: KeyHolder, note: WriteEvent['note']): WriteEvent {
  const { input, title } = row;
  const repeats = { is: 'repeats', input, title, duplicateOf: original.id, note } as const;
  if (isKept(original)) return repeats;
  const isBeingUndone = original.status === 'applied' && original.undoId !== null;
  if (stands(original) && !isBeingUndone) return { ...repeats, result: original.result };
  if ((['runId', 'strand', 'visit', 'turn'] as const).every((field) => original[field] === row[field])) {
    // Each would wait for the other's turn.
    const error = failure('not_run', 'Another call of this turn or plan makes the same write.');
    return { is: 'denied', input, title, error, note };
  }
  return { is: 'key-taken', input, title, holderId: original.id };
}

/** An approval is for one input and one snapshot. Whoever gave one is asked again, even if no rule asks any more. */
function voidApprovals(row: ActionRow): Pick<ActionState, 'cleared' | 'demands'> {
  const { code, message, fix } = failure('state_changed', 'The state has changed since this was approved.');
  const roles = rolesThatApproved(row.cleared);
  const kept = row.demands.filter(({ by }) => !roles.includes(by));
  return { cleared: [], demands: [...kept, ...roles.map((by) => ({ by, code, message, fix }))] };
}

// Reasons to ask a person about a write that may be, or may undo the decision on, an earlier one.

export interface Repeat {
  earlier: KeyHolder;
  concern: Concern;
}

/** `keyHolders`: the earlier writes with the same business key and another input. */
async function repeatsOf(
  ledger: Ledger,
  run: RunRow,
  row: ActionRow,
  inspection: Inspection,
  keyHolders: KeyHolder[],
): Promise<Repeat[]> {
  const writes = [...keyHolders, ...(await writesInDoubt(ledger, run, row, inspection))].map((earlier) => {
    const message = isKept(earlier)
      ? `This may repeat a write with the same business key, applied at ${earlier.appliedAt.toISOString()}. Its record has been removed.`
      : `This may repeat "${earlier.title}" of run ${earlier.runId}, which is ${earlier.status}.`;
    return {
      earlier,
      concern: { ...concern(ledger.policy, { code: 'earlier_write', message }), clearedBy: `write:${earlier.id}` },
    };
  });
  return [...writes, ...(ledger.tx.overruled ? await overruledBefore(ledger, row, inspection) : [])];
}

/** With no business key, a second branch or a second run on the subject could send a write in doubt again. */
async function writesInDoubt(
  { tx }: Ledger,
  run: RunRow,
  row: ActionRow,
  inspection: Inspection,
): Promise<ActionRow[]> {
  if (inspection.key || (run.subject === null && !row.strand.includes('.'))) return [];
  const repeat = sameInputAmong(await unknownWrites(tx, run, row.name), inspection.input);
  return repeat ? [repeat] : [];
}

/** A model that has been overruled tends to try again: with its own input, the reviewer's, or a part of either. */
async function overruledBefore({ tx, policy }: Ledger, row: ActionRow, { input }: Inspection): Promise<Repeat[]> {
  const repeats: Repeat[] = [];
  for (const { id, topic, role, title, decisions, ...review } of await overrulings(tx, tx.runId, row.name)) {
    const last = decisions.at(-1);
    if (!last || topic.on !== 'action' || topic.actionId === row.id) continue;
    const { decision, input: edited, reason } = last.body;
    const isEqual = [review.input, edited].some((earlier) => fingerprint(earlier) === fingerprint(input));
    // Only a later turn can be an answer to the decision. Work that is sent back is meant to be varied.
    const isLater = review.strand === row.strand && (row.visit > review.visit || row.turn > review.turn);
    const isVaried = isLater && decision !== 'send_back' && isVariation(review.input, input);
    if (!isEqual && !isVaried) continue;
    const deed = { edit: `changed "${title}" to ${asText(edited)}`, reject: `rejected "${title}"` }[decision as string];
    const message = clip(
      `${last.by} has already ${deed ?? `sent "${title}" back`}${reason ? `: ${reason}` : '.'}`,
      1000,
    );
    const asked = {
      ...concern(policy, { code: 'earlier_decision', message }, role),
      approvals: review.approvals,
      notStarter: review.excluded.length > 0,
      clearedBy: `review:${id}`,
    };
    repeats.push({ earlier: await getAction(tx, topic.actionId), concern: asked });
  }
  return repeats;
}
