// What answers hold, for the OpenAPI document. The compiler holds each handler to these, and a test the real answers.

import { z } from 'zod';
import {
  ACTION_STATUSES,
  DECISIONS,
  EVENT_TYPES,
  PERMISSIONS,
  REVIEW_KINDS,
  REVIEW_STATUSES,
  RUN_MODES,
  RUN_STATUSES,
} from '../../src/api/resources.ts';
import { WATCHED_VERDICTS } from '../../src/api/watching.ts';

export const components = z.registry<{ id: string }>();

export function named<Schema extends z.ZodType>(id: string, schema: Schema): Schema {
  components.add(schema, { id });
  return schema;
}

const text = z.string();
const texts = z.array(text);
const time = z.iso.datetime();
const json = z.unknown();
const errorClass = z.enum(['business', 'configuration', 'environment']);
const [runStatus, actionStatus] = [z.enum(RUN_STATUSES), z.enum(ACTION_STATUSES)];
const [reviewKind, decision] = [z.enum(REVIEW_KINDS), z.enum(DECISIONS)];

/** An object with these fields, and perhaps those. */
function record<Required extends z.ZodRawShape, Optional extends z.ZodRawShape>(
  required: Required,
  optional: Optional,
) {
  return z.strictObject({ ...required, ...z.object(optional).partial().shape });
}

function pageOf<Item extends z.ZodType>(item: Item) {
  return record({ items: z.array(item) }, { next: text.describe('Pass it as "after" to get the next page.') });
}

export const failure = named('Failure', z.strictObject({ code: text, class: errorClass, message: text, fix: text }));
const actor = named('Actor', record({ id: text, roles: texts }, { tenant: text, attributes: z.record(text, json) }));

const reason = record({ code: text, message: text }, { fix: text, when: text, values: z.record(text, json) });
const watched = z.strictObject({
  ...{ verdict: z.enum(WATCHED_VERDICTS), checks: texts },
  reasons: z.array(reason.extend({ verdict: z.enum(['review', 'deny']), by: text.optional() })),
});

const action = named(
  'Action',
  record(
    {
      ...{
        id: text,
        runId: text,
        name: text,
        agent: text,
        kind: z.enum(['write', 'undo', 'finalize']),
        title: text,
        input: json,
      },
      ...{ status: actionStatus, attempts: z.int(), createdAt: time, updatedAt: time },
    },
    {
      ...{ before: json, after: json, result: json, error: failure, idempotencyKeys: texts, watched },
      ...{ duplicateOf: text, writeId: text, undoId: text, undoBy: text, undoUntil: time, holdUntil: time },
      ...{ reviewId: text, edited: z.literal(true), repeatable: z.literal(true), madeBefore: z.literal(true) },
    },
  ),
);

const usage = named(
  'RunUsage',
  z.strictObject({
    inputTokens: z.int(),
    outputTokens: z.int(),
    cacheReadTokens: z.int().describe('A part of inputTokens.'),
    cacheWriteTokens: z.int().describe('A part of inputTokens.'),
    reasoningTokens: z.int().describe('A part of outputTokens.'),
    estimated: z.boolean().describe('A provider left a count out, so it comes from the length of the text.'),
  }),
);

const cost = named(
  'RunCost',
  z.strictObject({
    usd: z.number().describe('In US dollars, by the prices that the config had when each reply came.'),
    exact: z.boolean().describe('Whether usd is all that the run has cost so far. If not, the counts say why.'),
    unpriced: z.int().describe('Replies of a model that had no price. They are not in usd.'),
    unreported: z.int().describe('Requests that broke off, and may have been billed. They are not in usd.'),
    estimated: z.int().describe('Replies that are in usd by an estimate, for lack of a token count or a cache price.'),
  }),
);

const call = record({ agent: text, kind: z.enum(['tool', 'action']), name: text }, { conversation: text });
const read = record({ name: text, input: json, result: json }, { at: time });

const runSummary = named(
  'RunSummary',
  record(
    {
      id: text,
      flow: text,
      variant: text,
      mode: z.enum(RUN_MODES),
      status: runStatus,
      actorId: text,
      createdAt: time,
      updatedAt: time,
    },
    {
      waitingFor: z.enum(['review', 'message', 'hold', 'action', 'event', 'sleep']),
      subject: text,
      title: text.describe('The start of its request.'),
      latestWrite: text.describe('The title of the last write that it asked for.'),
      watched: watched.shape.verdict,
      outside: call,
      error: failure,
      usage,
      cost,
      closedAt: time,
    },
  ),
);

const writeSummaries = z.array(
  named(
    'WriteSummary',
    record(
      { action: text, title: text },
      { id: text.describe('Of its row in the ledger, if it has one.'), status: actionStatus, error: failure },
    ),
  ),
);

const writes = named(
  'RunWrites',
  z.strictObject({
    made: writeSummaries.describe('They stand. A duplicate among them was made by an earlier run.'),
    notMade: writeSummaries.describe('Asked for, and nothing was written. Each error says why.'),
    pending: writeSummaries.describe('Not sent so far: proposed, in review or held.'),
    inDoubt: writeSummaries.describe('Sent, and nobody knows yet whether it landed.'),
    undone: writeSummaries,
  }),
);

const cause = named(
  'Cause',
  record({ code: text, message: text, fix: text }, { until: time, reviewId: text, actionId: text, runId: text }),
);

const run = named(
  'Run',
  record(
    {
      ...runSummary.shape,
      input: json,
      actor,
      startedBy: text,
      readOnly: z.boolean(),
      writes,
      actions: z.array(action),
    },
    {
      output: json,
      why: z.array(cause).describe('Why it is not moving, and what to do.'),
      stack: texts,
      reply: text,
      confirmations: z.array(z.strictObject({ reviewId: text, title: text })),
    },
  ),
);

const traceEntry = named(
  'TraceEntry',
  z.strictObject({
    ...{ id: text, kind: text, version: z.int(), strand: text, visit: z.int(), turn: z.int(), call: z.int() },
    ...{ at: time, data: z.record(text, json) },
  }),
);

const citation = named(
  'Citation',
  record(
    { entry: text, source: text, quote: text },
    {
      origin: z.enum(['user', 'reviewer', 'agent', 'tool']),
      context: z.strictObject({ before: text, after: text }),
      outdated: text,
    },
  ),
);

const plan = z.array(named('PlanStep', z.strictObject({ action: text, title: text, input: json })));

const reviewContext = named(
  'ReviewContext',
  record(
    {
      ...{ flow: text, variant: text, actor, runInput: json },
      conversation: z.array(
        record({ from: z.enum(['user', 'agent']), text, at: time }, { files: z.array(json), unread: z.literal(true) }),
      ),
      messages: z.int(),
      statements: z.array(
        record(
          { agent: text, output: json, confidence: z.number(), basis: z.array(citation), plan },
          { verifies: text },
        ),
      ),
    },
    {
      ...{ subject: text, files: z.array(json), returnsToAgent: z.boolean(), overtaken: z.boolean() },
      outside: call.extend({ hasMessages: z.boolean(), reads: z.array(read) }),
      notes: z.array(
        z.strictObject({
          decision: z.enum(['send_back', 'answer', 'reject']),
          by: text,
          reason: text,
          title: text,
          at: time,
        }),
      ),
      plan: z.array(
        z.strictObject({
          ...{ id: text, action: text, title: text, input: json },
          ...{ status: actionStatus, stale: z.boolean(), undoable: z.boolean() },
        }),
      ),
    },
  ),
);

const review = named(
  'Review',
  record(
    {
      ...{ id: text, runId: text, kind: reviewKind, status: z.enum(REVIEW_STATUSES), by: text, title: text },
      reasons: z.array(reason),
      ...{ approvals: z.int(), excluded: texts, allowedDecisions: z.array(decision), createdAt: time },
      decisions: z.array(
        record(
          { decision, by: text, at: time },
          { input: json, output: json, reason: text, onBehalfOf: text, title: text },
        ),
      ),
    },
    {
      ...{ deadline: time, otherwise: z.enum(['approve', 'reject']), closedAt: time },
      escalation: z.strictObject({ to: text, at: time, done: z.boolean() }),
      claim: z.strictObject({ by: text, until: time }),
      ...{ action: text, actionId: text, step: text, input: json, undoWithinMs: z.int(), holdMs: z.int() },
      ...{ before: json, after: json, expected: json, lateResult: json, idempotencyKeys: texts, plan },
      related: z.array(
        action.pick({
          id: true,
          runId: true,
          name: true,
          title: true,
          input: true,
          status: true,
          result: true,
          undoUntil: true,
        }),
      ),
      ...{ outage: record({ code: text }, { name: text }), retryAt: time },
      ...{ context: reviewContext, schema: z.record(text, json), invalid: failure },
    },
  ),
);

const auditRecord = named(
  'AuditRecord',
  record(
    { at: time, decision, reviewId: text, runId: text, kind: reviewKind, role: text, title: text, causes: texts },
    { by: text, reason: text, action: text, policy: text, input: json, before: json, output: json },
  ),
);

export const answers = {
  ...{ run, action, review },
  ...{ runPage: pageOf(runSummary), tracePage: pageOf(traceEntry), actionPage: pageOf(action) },
  ...{ reviewPage: pageOf(review), auditPage: pageOf(auditRecord) },
  decisionPreview: record({}, { title: text }),
  id: z.strictObject({ id: text }),
  runState: z.strictObject({ id: text, status: runStatus }),
  undoReport: z.strictObject({
    actions: z.array(action),
    skipped: z.array(z.strictObject({ action, error: failure })),
  }),
  queueSummary: z.strictObject({
    open: z.int(),
    groups: z.array(z.strictObject({ kind: reviewKind, by: text, open: z.int() })),
  }),
  queueEvent: z.strictObject({ type: z.enum(EVENT_TYPES), reviewId: text, runId: text, at: time }),
  runEvent: z.union([
    z.strictObject({ type: z.literal('entry'), entry: traceEntry }),
    z.strictObject({ type: z.literal('run'), run }),
  ]),
  replyEvent: z.union([
    z.strictObject({ type: z.literal('text'), step: text, text }),
    z.strictObject({ type: z.literal('reset') }),
    z.strictObject({ type: z.literal('reply'), id: text, step: text, text }),
    z.strictObject({ type: z.literal('run'), run }),
  ]),
  identity: z.strictObject({
    name: text,
    tenant: text.optional(),
    agent: text.optional(),
    roles: texts,
    permissions: z.array(z.enum(PERMISSIONS)),
    flows: texts,
    actions: texts,
    watching: z.strictObject({ agents: texts, except: texts, rules: texts }).optional(),
    now: time,
  }),
  problem: named(
    'Problem',
    z.strictObject({ title: text, status: z.int(), code: text, class: errorClass, detail: text, fix: text }),
  ),
};
