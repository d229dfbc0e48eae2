// Rows as the API shows them.

import type {
  ActionRecord,
  AuditRecord,
  Page,
  Review,
  ReviewDetails,
  Run,
  RunSummary,
  TraceEntry,
} from '../../src/api/resources.ts';
import type { RunWrites } from '../../src/api/writes.ts';
import type { ActionRow } from '../../src/record/action-row.ts';
import { summaryOfCall } from '../../src/record/outside.ts';
import { withoutTrails } from '../../src/values/carried.ts';
import type { Json } from '../../src/values/json.ts';
import type { ReviewRow } from '../store/reviews/reviews.ts';
import type { StoredEntry } from '../store/runs/journal.ts';
import type { DetailedRun, ListedRun } from '../store/runs/listings.ts';
import { modeOf } from '../store/runs/runs.ts';
import type { Spending } from '../store/runs/usage.ts';
import { keysIfSeveral } from '../writes/recovery.ts';

export function runSummary(run: ListedRun & Spending): RunSummary {
  const outside = summaryOfCall({ flow: run.flow, input: run.call });
  return {
    id: run.id,
    flow: run.flow,
    variant: run.variant,
    mode: modeOf(run),
    status: run.status,
    waitingFor: run.waitingFor ?? undefined,
    subject: run.subject ?? undefined,
    title: (outside && run.latestWrite) || run.title || undefined,
    outside,
    actorId: run.actorId,
    latestWrite: run.latestWrite ?? undefined,
    watched: run.watched ?? undefined,
    error: run.error ?? undefined,
    usage: run.usage,
    cost: run.cost,
    createdAt: run.createdAt.toISOString(),
    updatedAt: run.updatedAt.toISOString(),
    closedAt: run.closedAt?.toISOString(),
  };
}

export function runView(run: DetailedRun & Spending, actions: ActionRow[], writes: RunWrites): Run {
  return {
    ...runSummary(run),
    input: run.input,
    actor: run.actor,
    startedBy: run.startedBy,
    readOnly: run.readOnly,
    output: run.status === 'completed' ? run.output : undefined,
    stack: run.stack ?? undefined,
    reply: run.reply ?? undefined,
    writes,
    confirmations: run.confirmations ?? undefined,
    actions: actions.filter(({ kind }) => kind === 'write').map(actionView),
  };
}

export function actionView(row: ActionRow): ActionRecord {
  const { id, runId, name, agent, kind, title, input, status, attempts } = row;
  return {
    ...{ id, runId, name, agent, kind, title, input, status, attempts },
    before: row.before ?? undefined,
    after: row.after ?? undefined,
    result: row.result ?? undefined,
    error: row.error ?? undefined,
    watched: row.watched ?? undefined,
    idempotencyKeys: keysIfSeveral(row),
    reviewId: row.reviewId ?? undefined,
    duplicateOf: row.duplicateOf ?? undefined,
    writeId: row.writeId ?? undefined,
    undoId: row.undoId ?? undefined,
    undoBy: row.undoBy ?? undefined,
    undoUntil: row.undoUntil?.toISOString(),
    holdUntil: row.holdUntil?.toISOString(),
    createdAt: row.createdAt.toISOString(),
    updatedAt: row.updatedAt.toISOString(),
  };
}

export function relatedView(row: ActionRow): NonNullable<ReviewDetails['related']>[number] {
  const { id, runId, name, title, input, status, result } = row;
  return {
    id,
    runId,
    name,
    title,
    input,
    status,
    result: result ?? undefined,
    undoUntil: row.undoUntil?.toISOString(),
  };
}

export function reviewView(row: ReviewRow): Review {
  const { id, runId, kind, status, title, reasons, topic, escalateTo, escalateAt, claimedBy, claimedUntil } = row;
  const isClaimed = status === 'open' && claimedBy !== null && claimedUntil !== null && claimedUntil > row.now;
  return {
    ...{ id, runId, kind, status, by: row.role, title, reasons },
    deadline: row.deadline?.toISOString(),
    otherwise: row.otherwise ?? undefined,
    escalation:
      escalateTo && escalateAt
        ? { to: escalateTo, at: escalateAt.toISOString(), done: row.escalatedTo !== null }
        : undefined,
    approvals: row.approvals,
    excluded: row.excluded,
    claim: isClaimed ? { by: claimedBy, until: claimedUntil.toISOString() } : undefined,
    action: 'name' in topic ? topic.name : undefined,
    actionId: 'actionId' in topic ? topic.actionId : undefined,
    step: 'step' in topic ? topic.step : undefined,
    input: row.input ?? undefined,
    ...row.details,
    allowedDecisions: row.allowed,
    decisions: row.decisions.map(({ body, by, at }) => ({
      ...withoutTrails(body),
      by,
      at: new Date(at).toISOString(),
    })),
    createdAt: row.createdAt.toISOString(),
    closedAt: row.closedAt?.toISOString(),
  };
}

export function auditRecords(row: ReviewRow): AuditRecord[] {
  const { id: reviewId, runId, kind, by: role, action, title, input, before, reasons, decisions } = reviewView(row);
  const about = { reviewId, runId, kind, role, action, title, causes: reasons.map(({ code }) => code) };
  const shown = { ...about, policy: row.policy ?? undefined, input, before };
  const byPeople = decisions.map(({ at, by, decision, reason, input: edited, output }) => {
    return { at, by, decision, reason, ...shown, output: (edited ?? output) as Json | undefined };
  });
  if (row.status !== 'expired' || !row.closedAt) return byPeople;
  return [...byPeople, { at: row.closedAt.toISOString(), decision: row.otherwise ?? 'reject', ...shown }];
}

export function traceView({ seq: _seq, at, data, ...entry }: StoredEntry): TraceEntry {
  return { ...entry, at: at.toISOString(), data: { ...withoutTrails(data) } };
}

/** `rows` is read with one more than `limit`, which shows whether there is another page. */
export function pageOf<Row extends { seq: string }, Item>(
  rows: Row[],
  limit: number,
  view: (row: Row) => Item,
): Page<Item> {
  const last = rows.length > limit ? rows[limit - 1] : undefined;
  return { items: rows.slice(0, limit).map(view), next: last?.seq };
}
