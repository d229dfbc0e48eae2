import { z } from 'zod';
import { requirePermission } from '../../../policies/access.ts';
import { candidateOf, rollBack } from '../../../runtime/releases/canary.ts';
import { candidateState, previewRollback } from '../../../runtime/releases/candidates.ts';
import { shadowReport } from '../../../runtime/releases/compare.ts';
import { screenAll } from '../../../runtime/runs/screening.ts';
import { monitorCounts } from '../../../runtime/store/releases/follow-ups.ts';
import { CANARY_METRICS, DIFFERENCE_KINDS, RELEASE_STATUSES } from '../../../src/api/releases.ts';
import { BelayError } from '../../../src/errors/errors.ts';
import { limits } from '../../../src/limits.ts';
import { cleanText } from '../../../src/values/text.ts';
import { named } from '../answers.ts';
import { endpoint } from '../endpoint.ts';

const text = z.string();
const count = z.int();
const time = z.iso.datetime();
const side = z.strictObject({ count, of: count, finished: count.optional(), runs: count.optional() });
const kind = z.enum(DIFFERENCE_KINDS);

const candidate = named(
  'Candidate',
  z.strictObject({
    ...{ flow: text, version: text, shadow: z.number(), canary: z.number() },
    figures: z.array(
      z.strictObject({ metric: z.enum(CANARY_METRICS), stable: side, candidate: side, evidence: z.number() }),
    ),
    rolledBack: z.strictObject({ at: time, reason: text }).optional(),
    verdict: z.strictObject({ status: z.enum(RELEASE_STATUSES), reason: text }),
  }),
);

const difference = z.strictObject({
  ...{ kind, name: text.optional(), fields: z.array(text).optional() },
  ...{ live: z.unknown().optional(), shadow: z.unknown().optional() },
});

export const releaseEndpoints = [
  endpoint({
    name: 'listCandidates',
    route: 'GET /candidates',
    needs: ['read'],
    summary: 'List the candidates of flows, each with its verdict and the figures of its canary.',
    answer: z.strictObject({ items: z.array(candidate) }),
    async handle({ runtime, caller }) {
      requirePermission(caller, 'read', 'read candidates');
      return {
        items: await Promise.all([...runtime.catalog.candidates.values()].map((one) => candidateState(runtime, one))),
      };
    },
  }),
  endpoint({
    name: 'getShadowReport',
    route: 'GET /candidates/:id/shadow',
    needs: ['read'],
    summary:
      "Rank the differences between a flow's live runs and its candidate's shadow runs. The id is the flow's name.",
    query: z.strictObject({ limit: z.coerce.number().int().min(1).max(limits.pageItems).default(20) }),
    answer: z.strictObject({
      ...{ flow: text, version: text, compared: count, same: count, kinds: z.partialRecord(kind, count) },
      items: z.array(z.strictObject({ runId: text, shadowRunId: text, at: time, differences: z.array(difference) })),
    }),
    async handle({ runtime, caller, id, query }) {
      requirePermission(caller, 'read', 'read shadow runs');
      const report = await shadowReport(runtime.db, candidateOf(runtime.catalog, id), query.limit);
      const asLive = await screenAll(runtime, caller, report.items, ({ runId }) => runId);
      return { ...report, items: await screenAll(runtime, caller, asLive, ({ shadowRunId }) => shadowRunId) };
    },
  }),
  endpoint({
    name: 'previewRollback',
    route: 'GET /candidates/:id/rollback',
    needs: ['read', 'control'],
    summary: "Say what a rollback would do to a flow's new and open runs. The id is the flow's name.",
    answer: z.strictObject({ flow: text, version: text, openRuns: count, consequences: z.array(text) }),
    handle({ runtime, caller, id }) {
      if (!caller.can.includes('control')) requirePermission(caller, 'read', 'read candidates');
      return previewRollback(runtime, candidateOf(runtime.catalog, id));
    },
  }),
  endpoint({
    name: 'rollBackCanary',
    route: 'POST /candidates/:id/rollback',
    needs: ['control'],
    summary: "Send all of a flow's new runs to the stable flow. The id is the flow's name.",
    body: z.strictObject({
      version: text.max(limits.idChars).optional().describe("It is refused if the flow's candidate is another by now."),
      reason: text.max(limits.rollbackReasonChars).optional().describe("Recorded beside the caller's name."),
    }),
    answer: candidate,
    async handle({ runtime, caller, id, body: { version, reason } }) {
      requirePermission(caller, 'control', 'roll a canary back');
      const chosen = candidateOf(runtime.catalog, id);
      if (version !== undefined && version !== chosen.version) {
        const problem = `The candidate of "${id}" is "${chosen.version}", and not ${JSON.stringify(version)}.`;
        throw new BelayError('not_found', problem, { fix: 'Look at that candidate before you roll it back.' });
      }
      await rollBack(runtime, chosen, `${caller.name} rolled it back${reason ? `: ${cleanText(reason)}` : '.'}`);
      return candidateState(runtime, chosen);
    },
  }),
  endpoint({
    name: 'listMonitors',
    route: 'GET /monitors',
    needs: ['read'],
    summary: 'Count the checks and hits of each monitor.',
    answer: z.strictObject({
      items: z.array(
        z.strictObject({ monitor: text, flow: text, variant: text, checked: count, hits: count, errors: count }),
      ),
    }),
    async handle({ runtime, caller }) {
      requirePermission(caller, 'read', 'read monitors');
      return { items: await monitorCounts(runtime.db) };
    },
  }),
];
