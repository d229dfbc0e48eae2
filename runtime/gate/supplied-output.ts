// What a person puts in the place of an agent's output meets the pins and guards that the agent's own would have met.
import type { Agent } from '../../src/define/agent.ts';
import { AS_WRITTEN } from '../../src/guards/ready-made.ts';
import type { Place, StepOutput } from '../../src/record/entries.ts';
import type { Citation } from '../../src/record/message.ts';
import { type Carried, originalOf, valueOf } from '../../src/values/carried.ts';
import { asText } from '../../src/values/json.ts';
import type { Scope } from '../invoke/invoke.ts';
import { contextOf } from '../store/runs/runs.ts';
import { driftIn, evidenceAt, type GuardResults, runGuards } from './guards.ts';

export interface Supplied extends Pick<StepOutput, 'confidence' | 'basis' | 'plan'> {
  agent: Agent;
  place: Place;
  /** The agent's message. */
  input: Carried;
  output: Carried;
  now: Date;
}

export async function guardSuppliedOutput(scope: Scope, supplied: Supplied): Promise<GuardResults> {
  const { runtime, run } = scope;
  const { agent, place, input, output, confidence, now } = supplied;
  const objection = await driftIn(runtime, run, output.json);
  if (objection || !agent.spec.guards) return { fired: [], concerns: [], objection };

  // The person's word is its own source, before their decision is in the journal too.
  const evidence = await evidenceAt(scope, place);
  const written = originalOf(output);
  const forms = output.trail?.conversions ? [written, output.json] : [written];
  evidence.push(...forms.map((value) => ({ entry: '', kind: 'reviewer' as const, value, at: now })));
  const own: Citation = { entry: '', source: 'input', origin: 'reviewer', quote: asText(output.json) };
  const basis = [...supplied.basis, own];
  const plan = supplied.plan.map((write) => ({ action: write.action, input: write.input }));
  return runGuards(scope, { ...place, agent: agent.name, name: agent.name }, agent.spec.guards, () =>
    contextOf(run, {
      ...structuredClone({ plan, confidence, basis, evidence, now, proposedAt: now }),
      input: valueOf(input),
      output: valueOf(output),
      [AS_WRITTEN]: written,
    }),
  );
}
