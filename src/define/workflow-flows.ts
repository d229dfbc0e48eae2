// A call from a user's own workflow is an ordinary run, of one of these flows. The API cannot start them.
import type { Agent } from './agent.ts';
import { type Flow, flow } from './flow.ts';
import type { Step } from './steps.ts';

/** The name under `agents` in the policy whose allow-list holds for the writes that a workflow makes up. */
export const WORKFLOW_AUTHOR = 'workflow';
export const COMMIT_FLOW = 'workflow:commit';
export const QUESTION_FLOW = 'workflow:question';

export function agentFlowName(agent: string): string {
  return `agent:${agent}`;
}

export function calledFlows(agents: readonly Agent[]): Flow[] {
  return [
    ...agents.map((agent) => oneStep(agentFlowName(agent.name), agent.name, agent)),
    // Their runs open at a built-in step. This one is never run, and gives the workflow its place in the policy.
    ...[COMMIT_FLOW, QUESTION_FLOW].map((name) => oneStep(name, WORKFLOW_AUTHOR, () => null)),
  ];
}

/** The colon keeps the name apart from any that `flow` accepts. */
function oneStep(name: string, start: string, step: Step): Flow {
  return { ...flow({ name: start, steps: { [start]: step }, start }), name };
}
