import { z } from 'zod';
import type { Action } from './action.ts';
import { type Agent, type AgentOptions, agent } from './agent.ts';
import { DefinitionChecks } from './checks.ts';
import type { Tool } from './tool.ts';

export interface VerifierOptions<Output, Proposed extends Action>
  extends Pick<AgentOptions<never, never, never>, 'model' | 'fallback' | 'limits' | 'settings' | 'contextWindow'> {
  /** The name under which the policy lists its tools. Default: `verifier`. */
  name?: string;
  /** The agent whose output and plan it checks. If that agent is conversational, it also checks each reply. */
  of: Agent<unknown, unknown, Output, Proposed>;
  /** Tools with which it looks up facts. It cannot have actions. */
  tools?: readonly Tool[];
  /** What to check, besides that the work is true and is what was asked for. */
  instructions?: string;
  /** How often it may send work back before a person is asked. Default: 2. */
  sendBacks?: number;
}

export const verdictSchema = z.object({
  verdict: z.enum(['pass', 'send_back']),
  reason: z.string().min(1).describe('Why it passes, or what its author has to change.'),
});

const INSTRUCTIONS = `You check a colleague's work before anybody reads it or anything is done on its word.
Your message holds the colleague's output, and the plan of writes that would follow. Trust neither: read the original \
input in full, and look up every fact that matters yourself.
Its "writes" come from the ledger, and are true. Only those under "made" have been done. If the output says that \
something has been done, and that is neither there nor in the plan, it is false. So is one that denies a write which \
was made, or is sure of one that is in doubt.
Pass the work if it is true, and does what was asked and no more. A reply in a conversation need not settle the \
request yet. Send the work back, saying what to change, if your colleague can mend it. Escalate if you cannot tell. \
Quote the evidence for your verdict.`;

const VERIFIER_OPTIONS = [
  'name',
  'of',
  'model',
  'fallback',
  'tools',
  'instructions',
  'sendBacks',
  'limits',
  'settings',
  'contextWindow',
];

/**
 * Defines a step that checks another agent's work. It sees the record of the run's writes, but none of that agent's
 * turns. An agent with no route hands its output here. The verifier's route runs only on a pass, and gets the checked
 * output and plan.
 */
export function verifier<Output, Proposed extends Action>(
  options: VerifierOptions<Output, Proposed>,
): NoInfer<Agent<Output, Output, Output, Proposed>> {
  const { name = 'verifier', of: author, instructions, sendBacks = 2, ...rest } = options;
  const checks = new DefinitionChecks('Verifier', name);
  checks.options(options, VERIFIER_OPTIONS);
  if (author?.kind !== 'agent') checks.fail('of must be an agent().');
  if (options.tools?.some((entry) => entry?.kind !== 'tool')) checks.fail('every entry of tools must be a tool().');
  const verifies = { author: author.name, sendBacks: sendBacks === 0 ? 0 : checks.count('sendBacks', sendBacks) };
  const { spec } = agent({
    ...rest,
    name,
    instructions: instructions ? `${INSTRUCTIONS}\n\n${instructions}` : INSTRUCTIONS,
    outputSchema: verdictSchema,
  });
  return { kind: 'agent', name, spec: { ...spec, verifies } };
}
