import { factsOf } from '../../policies/verdict.ts';
import { Watch } from '../../policies/watching.ts';
import type { Caller } from '../../src/api/identity.ts';
import type { Agent } from '../../src/define/agent.ts';
import { agentOf, isAgent, isEach, isParallel, partOf, type Step } from '../../src/define/steps.ts';
import { BelayError } from '../../src/errors/errors.ts';
import { MAIN_STRAND } from '../../src/protocol/activities.ts';
import { type Entry, ofKind } from '../../src/record/entries.ts';
import { payloadOf } from '../../src/record/message.ts';
import type { RunRow } from '../../src/record/run-row.ts';
import { type Carried, carry, valueOf } from '../../src/values/carried.ts';
import { isRecord } from '../../src/values/json.ts';
import { guardSuppliedOutput, type Supplied } from '../gate/supplied-output.ts';
import { screenAll } from '../runs/screening.ts';
import { checkStepInput } from '../runs/start.ts';
import type { Runtime } from '../runtime.ts';
import type { ReviewRow } from '../store/reviews/reviews.ts';
import { readStrand } from '../store/runs/journal.ts';

interface Case {
  runtime: Runtime;
  run: RunRow;
  review: ReviewRow;
  caller: Caller;
}

/**
 * Throws `invalid_decision` if a pin, a guard or a rule denies the output that a person has supplied or edited. A review
 * that one of them asks for is left to the worker, which judges the output again.
 */
export async function refuseIfDenied(asked: Case, output: Carried): Promise<void> {
  const { runtime, run, caller } = asked;
  for (const supplied of await outputsOfAgents(asked, output)) {
    const { agent, input, confidence } = supplied;
    const facts = factsOf(run, { input: input.json, output: supplied.output.json, agent: agent.name, confidence });
    const denial =
      (await guardSuppliedOutput({ runtime, run }, supplied)).objection ??
      new Watch(runtime.policy, run, agent.name).judge(agent.name, facts).denial;
    if (!denial) continue;
    // A guard's reason can quote what the run has read.
    const [shown] = await screenAll(runtime, caller, [denial], () => run.id);
    throw new BelayError('invalid_decision', shown?.message ?? 'The output was denied.');
  }
}

/** None if the step is no agent, and one for each branch if the person has supplied all the results of an `each` or a `parallel`. */
async function outputsOfAgents({ runtime, run, review }: Case, output: Carried): Promise<Supplied[]> {
  const { topic, strand, visit } = review;
  const step = 'step' in topic ? runtime.catalog.step(run, topic.step) : undefined;
  const agent = agentOf(step);
  if (!agent && !isParallel(step)) return [];
  const entries = (await readStrand(runtime.db, run.id, strand)).filter((entry) => entry.visit === visit);
  const received = payloadOf((ofKind(entries, 'message')[0] as Entry<'message'>).data.message);
  const common = { place: { strand, visit, turn: 0, call: 0 }, now: run.now, basis: [], plan: [] };
  async function supplied(author: Agent, payload: Carried, value: Carried): Promise<Supplied> {
    const parsed = await checkStepInput(author, payload);
    return { ...common, agent: author, input: parsed.ok ? parsed.value : payload, output: value, confidence: 1 };
  }
  const ofBranch = (author: Step | undefined, payload: Carried, result: unknown): Promise<Supplied>[] =>
    isAgent(author) && isRecord(result) && result.ok
      ? [supplied(author, payload, carry(result.output, 'The output', [output.trail]))]
      : [];

  if (!agent) {
    const results = Object.entries(valueOf(output) as object);
    return Promise.all(results.flatMap(([key, result]) => ofBranch(partOf(step, key), received, result)));
  }
  if (topic.on === 'message') {
    const { basis = [], plan = [] } = ofKind(entries, 'output').at(-1)?.data ?? {};
    return [{ ...(await supplied(agent, received, output)), confidence: topic.confidence, basis, plan }];
  }
  if (!isEach(step) || strand !== MAIN_STRAND) return [await supplied(agent, received, output)];
  const items = [valueOf(received)].flat().map((item) => carry(item, 'The item', [received.trail]));
  const results = [valueOf(output)].flat();
  return Promise.all(results.flatMap((result, index) => ofBranch(agent, items[index] ?? { json: null }, result)));
}
