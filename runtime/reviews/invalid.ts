// A review can wait for days, and a deploy may come in between. The gate would then deny what the reviewer has approved.

import { forbidsUse } from '../../policies/permissions.ts';
import { factsOf } from '../../policies/verdict.ts';
import { viewerOf, visibleOutcome } from '../../policies/visibility/views.ts';
import { Watch } from '../../policies/watching.ts';
import { type Failure, failure } from '../../src/errors/errors.ts';
import { type ActionRow, isUnsent } from '../../src/record/action-row.ts';
import type { ReviewTopic } from '../../src/record/entries.ts';
import { checkArguments } from '../../src/values/conform.ts';
import { toJson } from '../../src/values/json.ts';
import { inspect } from '../gate/inspect.ts';
import { weigh } from '../gate/verdict.ts';
import type { Scope } from '../invoke/invoke.ts';
import type { Runtime } from '../runtime.ts';
import type { ReviewRow } from '../store/reviews/reviews.ts';
import { getRun } from '../store/runs/runs.ts';
import { batchAt, getAction } from '../store/writes/ledger.ts';

/** Why an open approval of a write or a read can come to nothing. It reads no snapshot, and runs no guard. */
export async function whyInvalid(runtime: Runtime, review: ReviewRow): Promise<Failure | undefined> {
  const { topic, kind, status } = review;
  if (kind !== 'approval' || status !== 'open') return undefined;
  const scope = { runtime, run: await getRun(runtime.db, review.runId) };
  if (topic.on === 'call') return denialOfRead(scope, review, topic);
  if (topic.on !== 'action') return undefined;

  const write = await getAction(runtime.db, topic.actionId);
  const own = await denialOfWrite(scope, review, write);
  if (own || !write.inPlan) return own;
  // A plan is carried out whole or not at all.
  for (const step of await batchAt(runtime.db, write.runId, write)) {
    const isJudged = step.id !== write.id && isUnsent(step) && step.status !== 'proposed';
    const denial = isJudged && (await denialOfWrite(scope, review, step));
    if (denial) return { ...denial, message: `Another step of its plan cannot go ahead. ${denial.message}` };
  }
  return undefined;
}

async function denialOfWrite(scope: Scope, review: ReviewRow, write: ActionRow): Promise<Failure | undefined> {
  const { runtime, run } = scope;
  const { db, policy } = runtime;
  const inspection = await inspect(scope, write, { before: write, withoutGuards: true });
  // Under the same policy, only a total can have moved, and that may move back.
  const { denial } = review.policy === policy.version ? inspection : await weigh(db, runtime, run, inspection);
  if (!denial || denial.class === 'environment') return undefined;
  return visibleOutcome(policy, viewerOf(run), { ...write, error: denial }).error ?? undefined;
}

async function denialOfRead(
  { runtime: { catalog, policy }, run }: Scope,
  review: ReviewRow,
  { name, agent, confidence }: Extract<ReviewTopic, { on: 'call' }>,
): Promise<Failure | undefined> {
  const tool = catalog.find(run, 'tool', name);
  if (!tool) return failure('definition_gone', `There is no tool "${name}".`, 'List it in the config.');
  const forbidden = forbidsUse(policy, run, agent, tool);
  if (forbidden) return forbidden;
  const valid = await checkArguments(tool.spec.inputSchema, review.input);
  if (!valid.ok) return failure('invalid_input', valid.problem);
  const facts = factsOf(run, { input: toJson(valid.value.value, 'The input'), agent, confidence });
  return new Watch(policy, run, agent).judge(name, facts).denial;
}
