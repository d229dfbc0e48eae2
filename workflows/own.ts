// The entry `belay-agents/workflow`. It goes into users' workflow bundles, so it brings no zod and nothing of Node's.
import type { Action, Actor, Agent, Citation, Plan, Receipt, RunWrites } from '../src/protocol/calls.ts';
import { type CallOptions, call } from './call.ts';

export interface OnBehalf {
  /** Default `{ id: 'workflow', roles: [] }`. A workflow is trusted to name any actor. */
  actor?: Actor;
  subject?: string;
}

export type TypesOf<Called extends Agent> = NonNullable<Called['~types']>;

export interface RunAgentOptions<Input> extends CallOptions, OnBehalf {
  /** The name of one of the config's `agents`. */
  agent: string;
  input: Input;
  readOnly?: boolean;
}

export interface AgentResult<Output = unknown, Proposed extends Action = Action> {
  runId: string;
  output: Output;
  confidence: number;
  basis: Citation[];
  /** The writes that it proposed. None has been made. */
  plan: Plan<Proposed>;
  /** What it wrote and what it did not, whatever `output` says. The steps of `plan` are among `notMade`. */
  writes: RunWrites;
}

export type CommitOptions = CallOptions & { plan: Readonly<Plan> } & (
    | {
        /** The `runId` of the `runAgent` that proposed the plan. Its actor, subject, input and evidence hold here. */
        proposedIn: string;
      }
    | (OnBehalf & {
        /** What rules and guards get as the run's input. */
        input?: unknown;
      })
  );

export interface AskHumanOptions extends CallOptions, OnBehalf {
  question: string;
  /** Shown to the reviewer. */
  input?: unknown;
}

/**
 * Runs an agent to its end, through any reviews. For types, pass `typeof` the agent, imported with `import type`.
 * Unless the run completes, it throws an `ApplicationFailure` whose `type` is Belay's error code.
 * @experimental
 */
export async function runAgent<Called extends Agent = Agent>(
  options: RunAgentOptions<TypesOf<Called>['accepts']>,
): Promise<AgentResult<TypesOf<Called>['output'], TypesOf<Called>['proposed']>> {
  const { runId, output, writes, stated } = await call('runAgent', options);
  return { runId, output, writes, ...stated } as AgentResult<TypesOf<Called>['output'], TypesOf<Called>['proposed']>;
}

/**
 * Gates the whole plan, then writes it in order. A step that the agent of `proposedIn` proposed, unchanged, has that
 * agent's rights and confidence. Any other has the rights of `workflow` in the policy, and no confidence.
 * Throws as `runAgent` does.
 * @experimental
 */
export async function commit(
  options: CommitOptions,
): Promise<{ runId: string; receipts: Receipt[]; writes: RunWrites }> {
  const { runId, output, writes } = await call('commit', options);
  return { runId, receipts: output as Receipt[], writes };
}

/**
 * Opens an escalation. The answer is the text of an `answer`, or the output of a `resolve`. Throws as `runAgent` does.
 * @experimental
 */
export async function askHuman(options: AskHumanOptions): Promise<{ runId: string; answer: unknown }> {
  const { runId, output } = await call('askHuman', options);
  return { runId, answer: output };
}
