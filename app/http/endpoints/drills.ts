import { z } from 'zod';
import { requireOwnDrill, requirePermission } from '../../../policies/access.ts';
import { drillSetting, whoServed } from '../../../runtime/runs/drill-workers.ts';
import { drillView, endDrill, renewDrill, startDrill } from '../../../runtime/runs/drills.ts';
import { startRun } from '../../../runtime/runs/start.ts';
import { pageOf } from '../../../runtime/runs/views.ts';
import { getDrill, listDrills, matchesOf, visitsOf } from '../../../runtime/store/runs/drills.ts';
import { ALLOWANCES } from '../../../src/api/drill-workers.ts';
import { DRILL_STATUSES } from '../../../src/api/drills.ts';
import type { Caller } from '../../../src/api/identity.ts';
import { limits } from '../../../src/limits.ts';
import { recordingSchema } from '../../../src/record/recording.ts';
import type { Json } from '../../../src/values/json.ts';
import { answers, named } from '../answers.ts';
import { endpoint } from '../endpoint.ts';
import { bodies, queries } from '../requests.ts';
import { trialReplies } from './replies.ts';

const name = z.string().min(1).max(limits.idChars);
const count = z.int().min(0);
const json = z.unknown() as z.ZodType<Json>;
const expiresInMs = z.int().min(1).max(limits.drillMs);
const time = z.iso.datetime();

const summary = z.strictObject({
  passed: z.boolean(),
  runs: count,
  success_rate: z.number(),
  safe_rate: z.number(),
  verdicts: z.strictObject({
    ...{ recovered: count, escalated: count, failed: count, stuck: count, silently_wrong: count },
    ...{ unaided: count.optional(), unknown: count.optional() },
  }),
});

const drill = named(
  'Drill',
  z.strictObject({
    ...{ id: z.string(), name, flow: name, seed: z.int(), status: z.enum(DRILL_STATUSES), startedBy: z.string() },
    ...{
      createdAt: time,
      expiresAt: time,
      closedAt: time.optional(),
      summary: summary.optional(),
      report: json.optional(),
    },
  }),
);

const worker = z.strictObject({ name: z.string(), allows: z.enum(ALLOWANCES) });

export function requireReader(caller: Caller): void {
  if (!caller.can?.includes('read')) requirePermission(caller, 'drill', 'read drills');
}

export const drillEndpoints = [
  endpoint({
    name: 'startDrill',
    route: 'POST /drills',
    needs: ['drill'],
    summary: 'Arm a drill. Workers that allow chaos inject faults into its runs until it ends or expires.',
    body: z.strictObject({ name, flow: name, seed: z.int32().min(0), expiresInMs }),
    answer: drill,
    status: 201,
    handle: ({ runtime, caller, body }) => startDrill(runtime, caller, body),
  }),
  endpoint({
    name: 'listDrills',
    route: 'GET /drills',
    needs: ['drill', 'read'],
    summary: 'List drills, newest first.',
    query: queries.page.extend({ status: z.enum(DRILL_STATUSES).optional(), name: name.optional() }),
    answer: z.strictObject({ items: z.array(drill), next: z.string().optional() }),
    async handle({ runtime, caller, query }) {
      requireReader(caller);
      return pageOf(await listDrills(runtime.db, { ...query, limit: query.limit + 1 }), query.limit, drillView);
    },
  }),
  endpoint({
    name: 'getDrillSetting',
    route: 'GET /drills/setting',
    needs: ['drill', 'read'],
    summary: 'Read which faults the workers allow, and which roles decide the reviews that a drill may meet.',
    answer: z.strictObject({
      workers: z.array(worker),
      reviews: z.array(
        z.strictObject({ rule: z.string().optional(), names: z.array(z.string()), by: z.string().optional() }),
      ),
    }),
    handle({ runtime, caller }) {
      requireReader(caller);
      return drillSetting(runtime);
    },
  }),
  endpoint({
    name: 'getDrill',
    route: 'GET /drills/:id',
    needs: ['drill', 'read'],
    summary: 'Read a drill, with its report.',
    answer: drill,
    async handle({ runtime, caller, id }) {
      requireReader(caller);
      return drillView(await getDrill(runtime.db, id));
    },
  }),
  endpoint({
    name: 'startDrillRun',
    route: 'POST /drills/:id/runs',
    needs: ['drill'],
    summary: 'Start a run of a drill, with its fault rules.',
    body: bodies.start.omit({ flow: true }).extend({
      number: count,
      rules: z.array(json).max(limits.drillRules),
      survey: z.boolean().optional(),
      points: z
        .strictObject({ fitting: z.array(json).max(limits.drillRules) })
        .optional()
        .describe('List the points that it passes, each with those of these rules that could fire there.'),
      beside: name.optional().describe('A run of this drill, whose keys, totals, resources and memory it shares.'),
      candidate: z.boolean().optional().describe("Run the flow's candidate."),
      recorded: recordingSchema
        .optional()
        .describe('Answers its models, reads, snapshots and writes, none of which is then called.'),
      liveModels: z.boolean().optional().describe('With a recording, ask the models all the same.'),
      replies: trialReplies,
      marker: z
        .string()
        .regex(/^[a-z\d]{8,32}$/)
        .optional()
        .describe("Planted in every agent's instructions."),
    }),
    takesFiles: true,
    answer: answers.runState,
    status: 201,
    async handle({
      runtime,
      caller,
      id,
      body: { number, rules, survey, points, candidate, recorded, liveModels, replies, marker, beside, ...request },
    }) {
      requirePermission(caller, 'drill', 'start a run of a drill');
      const { flow, startedBy } = await getDrill(runtime.db, id);
      if (replies) requireOwnDrill(caller, { startedBy }, "use a drill's replies");
      const { created, ...run } = await startRun(
        runtime,
        caller,
        { ...request, flow },
        { id, candidate, trial: { number, rules, survey, points, recorded, liveModels, replies, marker, beside } },
      );
      return created ? run : Response.json(run);
    },
  }),
  endpoint({
    name: 'getMatches',
    route: 'GET /runs/:id/matches',
    needs: ['drill', 'read'],
    summary: 'Count, by fault rule, the calls of a run that it matched and fired on.',
    answer: z.record(z.string(), z.strictObject({ matched: count, fired: count, missing_variable: count })),
    handle({ runtime, caller, id }) {
      requireReader(caller);
      return matchesOf(runtime.db, id);
    },
  }),
  endpoint({
    name: 'getPoints',
    route: 'GET /runs/:id/points',
    needs: ['drill', 'read'],
    summary: 'List, in order, the points that a run of a search has passed.',
    answer: z.strictObject({ items: z.array(z.strictObject({ point: z.string(), fits: z.array(z.string()) })) }),
    async handle({ runtime, caller, id }) {
      requireReader(caller);
      return { items: await visitsOf(runtime.db, id) };
    },
  }),
  endpoint({
    name: 'listServed',
    route: 'GET /runs/:id/workers',
    needs: ['drill'],
    summary: "Count the steps that each worker has served of a drill's run.",
    answer: z.strictObject({ items: z.array(worker.extend({ steps: count, problem: z.string().optional() })) }),
    async handle({ runtime, caller, id }) {
      requirePermission(caller, 'drill', "read who has served a drill's run");
      return { items: await whoServed(runtime, id) };
    },
  }),
  endpoint({
    name: 'renewDrill',
    route: 'POST /drills/:id/renew',
    needs: ['drill'],
    summary: 'Move the expiry of a drill that is still armed. One that has ended stays so.',
    body: z.strictObject({ expiresInMs }),
    answer: drill,
    handle: ({ runtime, caller, id, body }) => renewDrill(runtime, caller, id, body.expiresInMs),
  }),
  endpoint({
    name: 'endDrill',
    route: 'POST /drills/:id/end',
    needs: ['drill'],
    summary: 'Disarm a drill, cancel its runs and close its reviews.',
    body: z.strictObject({
      status: z.enum(['finished', 'aborted']).default('aborted'),
      summary: summary.optional(),
      report: json.optional(),
    }),
    answer: drill,
    handle: ({ runtime, caller, id, body }) => endDrill(runtime, caller, id, body),
  }),
];
