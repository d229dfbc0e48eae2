import { z } from 'zod';
import { parseInput } from '../../runtime/gate/values.ts';
import { agentOf } from '../../src/define/steps.ts';
import { limits } from '../../src/limits.ts';
import { type Entry, ofKind, type ProposedWrite } from '../../src/record/entries.ts';
import { payloadOf } from '../../src/record/message.ts';
import { asTakenBy, valueOf } from '../../src/values/carried.ts';
import { fingerprint, type Json, toJson } from '../../src/values/json.ts';
import { type Checked, check } from '../../src/values/schema.ts';
import { doubtAboutUnit } from '../../src/values/worked-out.ts';
import type { Strand } from './strand.ts';

const planShape = z.array(z.object({ action: z.string().max(64), input: z.json() })).max(limits.planSteps);

type Step = Pick<ProposedWrite, 'action' | 'input'>;

/**
 * The plan that a route or a workflow has handed over, with each input in the form that its action's schema takes. It may
 * have been put together from an output that the same schema has converted. `elsewhere`: what another run proposed.
 */
export async function readPlan(strand: Strand, elsewhere: ProposedWrite[]): Promise<Checked<Step[]>> {
  const { run, runtime, entries, opening } = strand;
  const plan = payloadOf(opening.data.message);
  const steps = await check(planShape, toJson(valueOf(plan), 'The plan', { spellsOutNaN: true }), 'plan');
  if (!steps.ok) return steps;
  const proposed = [...elsewhere, ...ofKind(entries, 'output').flatMap(({ data }) => data.plan)];
  const unchanged = new Set(proposed.map(({ action, input }) => fingerprint({ action, input })));
  const doubts: string[] = [];

  async function read(step: Step, index: number): Promise<Step> {
    const { action } = step;
    const spec = runtime.catalog.find(run, 'action', action)?.spec;
    if (!spec || unchanged.has(fingerprint(step))) return step;
    const input = toJson(await asTakenBy(spec.inputSchema, step.input, plan.trail), 'The plan');
    const doubt = await doubtAboutUnit(spec.inputSchema, input, plan.trail?.workedOut, `plan[${index}].input`);
    if (doubt) doubts.push(doubt);
    const valid = await parseInput(spec, { input });
    // The gate denies a wrong input, and keeps the record of that.
    return { action, input: valid.ok ? valid.value.input : input };
  }
  const value = await Promise.all(steps.value.map(read));
  return doubts[0] ? { ok: false, problem: doubts[0] } : { ok: true, value };
}

/** The latest output that proposed this action. The journal says so, not the plan, which a model may have rewritten. */
export function proposalOf(strand: Strand, action: string): Entry<'output'> | undefined {
  return ofKind(strand.entries, 'output').findLast(({ data }) => data.plan.some((write) => write.action === action));
}

/** A step answers to the allow-list of the agent that proposed it, or else of the step whose route made it up. */
export function attribute(strand: Strand, { action, input }: { action: string; input: Json }): ProposedWrite {
  const { from, confidence } = strand.opening.data.message;
  const proposed = proposalOf(strand, action)?.data.plan.filter((write) => write.action === action) ?? [];
  const same = proposed.find((write) => fingerprint(write.input) === fingerprint(input));
  const committer = agentOf(strand.runtime.catalog.step(strand.run, from))?.name ?? from;
  return same ?? { action, input, agent: proposed[0]?.agent ?? committer, confidence: proposed[0] ? 0 : confidence };
}
