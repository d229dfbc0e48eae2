// The routes of agents that do not run on Belay.
import { z } from 'zod';
import { actorOf, agentFor, readerOf, requirePermission } from '../../../policies/access.ts';
import { deniedByRoles } from '../../../policies/permissions.ts';
import { askedView, noteAnswer } from '../../../runtime/outside/answer.ts';
import { type TakenCall, takeCall } from '../../../runtime/outside/call.ts';
import { readWhenIdle } from '../../../runtime/runs/idle.ts';
import { openReviewsOf } from '../../../runtime/store/reviews/reviews.ts';
import { noteTold } from '../../../runtime/store/runs/calls.ts';
import { type DetailedRun, readableRun } from '../../../runtime/store/runs/listings.ts';
import { actionsOfRun } from '../../../runtime/store/writes/ledger.ts';
import { actorSchema, idSchema, nameSchema } from '../../../src/api/identity.ts';
import { type OfferedTool, type OutsideCall, READ_STATUSES, type ReadRecord } from '../../../src/api/outside.ts';
import { callSchema } from '../../../src/define/outside-flow.ts';
import { limits } from '../../../src/limits.ts';
import type { ActionRow } from '../../../src/record/action-row.ts';
import { outsideFlowName, type StoredCall } from '../../../src/record/outside.ts';
import { answers, failure } from '../answers.ts';
import { type Call, endpoint } from '../endpoint.ts';
import { callersTrace } from '../observe.ts';
import { waitMs } from '../requests.ts';
import { idFromKey } from './runs.ts';
import { shown } from './showing.ts';

const agent = nameSchema
  .optional()
  .describe('An allow-list of the policy. Default: that of the token, or the only one.');
const body = callSchema.extend({ agent, actor: actorSchema.optional(), subject: idSchema.optional() });
const query = z.strictObject({
  waitMs: waitMs
    .default(limits.callWaitMs)
    .describe('Wait up to this long for the call to end, or to wait for someone.'),
  onlyFind: z.stringbool().optional().describe('Make no new call: answer 404 unless this one has been made.'),
});

/** Stores the call, and reads its run once that has come to rest. */
async function made(
  call: Call<z.output<typeof query>, OutsideCall>,
  kind: StoredCall['kind'],
): Promise<TakenCall & { run: DetailedRun }> {
  const { runtime, caller, poller } = call;
  const request = {
    ...call.body,
    kind,
    key: idFromKey(call),
    onlyFind: call.query.onlyFind,
    traceContext: callersTrace(call.context),
  };
  const taken = await takeCall(runtime, caller, request);
  const wait = { id: taken.runId, waitMs: call.query.waitMs, signal: poller.stopping };
  return {
    ...taken,
    run: await readWhenIdle(runtime, wait, () => readableRun(runtime.db, readerOf(caller), taken.runId)),
  };
}

export const outsideEndpoints = [
  endpoint({
    name: 'proposeAction',
    route: 'POST /actions',
    needs: ['propose'],
    summary: 'Put a write through the gate. One that was asked for before answers 200, as it stands now.',
    body,
    query,
    takesFiles: true,
    answersAfresh: true,
    answer: answers.action,
    status: 201,
    async handle(call) {
      const { runId, created, run } = await made(call, 'action');
      const [write] = await actionsOfRun(call.runtime.db, runId);
      const record = await shown(call, runId, await askedView(call.runtime, run, write as ActionRow));
      await noteAnswer(call.runtime, run, record, {
        conversation: call.body.conversation,
        created,
        waitMs: call.query.waitMs,
      });
      return created ? record : Response.json(record);
    },
  }),
  endpoint({
    name: 'read',
    route: 'POST /reads',
    needs: ['propose'],
    summary: 'Call a tool. Its result is evidence for the later writes of its conversation.',
    body,
    query,
    takesFiles: true,
    answersAfresh: true,
    answer: z.strictObject({
      runId: z.string(),
      status: z.enum(READ_STATUSES),
      result: z.json().optional(),
      error: failure.optional(),
      reviewId: z.string().optional(),
    }),
    async handle(call) {
      const { runId, created, run } = await made(call, 'tool');
      if (run.closedAt && !created && !call.query.onlyFind) await noteTold(call.runtime.db, runId);
      const [review] = run.waitingFor === 'review' ? await openReviewsOf(call.runtime.db, runId) : [];
      const open = review ? 'in_review' : 'running';
      const status = run.closedAt ? (run.status === 'completed' ? 'done' : 'failed') : open;
      const result = status === 'done' ? run.output : undefined;
      return shown<ReadRecord>(call, runId, {
        runId,
        status,
        result,
        error: run.error ?? undefined,
        reviewId: review?.id,
      });
    },
  }),
  endpoint({
    name: 'listTools',
    route: 'GET /tools',
    needs: ['propose'],
    summary: "List the tools and actions of an allow-list, to offer to an agent's model.",
    query: z.strictObject({ agent }),
    answer: z.strictObject({
      agent: z.string(),
      items: z.array(
        z.strictObject({
          ...{ name: z.string(), kind: z.enum(['tool', 'action']), description: z.string() },
          inputSchema: z.record(z.string(), z.unknown()),
          undoable: z.boolean().optional(),
          ...{ repeatable: z.literal(true).optional(), executes: z.literal(true).optional() },
        }),
      ),
    }),
    async handle({ runtime: { catalog, policy }, caller, query: { agent: named } }) {
      requirePermission(caller, 'propose', 'list tools');
      const name = agentFor(policy, caller, named);
      const flow = outsideFlowName(name);
      const items = (policy.allowed.get(name) ?? []).flatMap((allowed): OfferedTool[] => {
        const definition = catalog.find(flow, 'action', allowed) ?? catalog.find(flow, 'tool', allowed);
        // A caller who names its actors may have one with the role.
        if (!definition || (!caller.can.includes('impersonate') && deniedByRoles(policy, actorOf(caller), definition)))
          return [];
        const { kind, spec } = definition;
        const traits =
          kind === 'action'
            ? { undoable: Boolean(spec.operations.undo), repeatable: spec.repeatable || undefined }
            : { executes: spec.class === 'execute' || undefined };
        return [
          { name: allowed, kind, description: spec.description, inputSchema: { ...spec.shownSchema }, ...traits },
        ];
      });
      return { agent: name, items };
    },
  }),
];
