import { z } from 'zod';
import type { Catalog, FlowRef } from '../../src/define/catalog.ts';
import { agentOf, isAgent, isEach, isParallel, type Step } from '../../src/define/steps.ts';
import { MAIN_STRAND } from '../../src/protocol/activities.ts';
import { BUILT_IN_STEPS } from '../../src/record/message.ts';
import type { ReviewRow } from '../store/reviews/reviews.ts';

/** The schema of the value that a reviewer may supply, as deployed now. Undefined if any value will do. */
export function suppliedSchema(
  catalog: Catalog,
  flow: FlowRef,
  { kind, topic, strand }: ReviewRow,
): z.ZodType | undefined {
  if (topic.on === 'action') {
    const spec = catalog.find(flow, 'action', topic.name)?.spec;
    return kind === 'approval' ? spec?.inputSchema : undefined;
  }
  if (topic.on === 'run') return undefined;
  if (topic.on === 'call') return catalog.find(flow, 'tool', topic.name)?.spec.inputSchema;
  if (topic.on === 'message') return catalog.find(flow, 'agent', topic.agent)?.spec.outputSchema;
  const step = catalog.step(flow, topic.next ?? topic.step);
  if (topic.next) return isAgent(step) ? step.spec.inputSchema : undefined;
  if (topic.step === BUILT_IN_STEPS.done || topic.step === BUILT_IN_STEPS.human)
    return catalog.flow(flow)?.spec.outputSchema;
  if (isParallel(step)) {
    return z.object(Object.fromEntries(Object.entries(step.steps).map(([key, member]) => [key, resultOf(member)])));
  }
  return isEach(step) && strand === MAIN_STRAND ? undefined : agentOf(step)?.spec.outputSchema;
}

/** What a branch that runs this step yields. */
export function resultOf(step: Step): z.ZodType {
  const output = agentOf(step)?.spec.outputSchema ?? z.unknown();
  return z.discriminatedUnion('ok', [
    z.object({ ok: z.literal(true), output }),
    z.looseObject({ ok: z.literal(false) }),
  ]);
}
