// The flow under which the calls of an outside agent are stored. Its step is never run: it gives the agent its place in the policy.
import { z } from 'zod';
import { idSchema } from '../api/identity.ts';
import { limits } from '../limits.ts';
import { outsideFlowName } from '../record/outside.ts';
import { type Flow, flow } from './flow.ts';

/** What a call holds, besides whose it is. It is also the input of a drill on such a flow. */
export const callSchema = z.strictObject({
  name: z.string().min(1).max(64),
  input: z.unknown().default({}),
  conversation: idSchema.optional(),
  messages: z.array(z.unknown()).max(limits.sentMessages).optional(),
  confidence: z.number().min(0).max(1).optional(),
});

export function outsideFlow(agent: string): Flow {
  const { spec, ...made } = flow({
    name: 'outside',
    inputSchema: callSchema,
    steps: { call: () => null },
    start: 'call',
  });
  // An allow-list may have a name that no step could.
  const steps = new Map([...spec.steps.values()].map((step) => [agent, step]));
  return { ...made, name: outsideFlowName(agent), spec: { ...spec, steps, start: agent } };
}
