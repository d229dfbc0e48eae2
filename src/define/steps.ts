// What a step of a flow can be, and the types of what it takes and gives.
import type { Failure } from '../errors/errors.ts';
import { BRANCHES_AT_ONCE } from '../protocol/activities.ts';
import type { Action } from './action.ts';
import type { Agent } from './agent.ts';
import { DefinitionChecks } from './checks.ts';
import type { CallContext } from './context.ts';

/** A plain function as a step. It must be safe to repeat: anything that writes is an action. */
export type FunctionStep = (input: never, context: CallContext) => unknown;

export interface Each<Inner extends Agent | FunctionStep = Agent | FunctionStep> {
  readonly kind: 'each';
  readonly step: Inner;
  readonly max: number;
}

export type Members = Record<string, Agent | FunctionStep>;

export interface Parallel<Inner extends Members = Members> {
  readonly kind: 'parallel';
  readonly steps: Inner;
}

export type Step = Agent | FunctionStep | Each | Parallel;

export type ItemResult<Output> = { ok: true; output: Output } | { ok: false; error: Failure };

/** The types of a step: what it `accepts`, that `input` once parsed, its `output`, and the actions it has `proposed`. */
export type StepTypes<S> =
  S extends Each<infer Inner>
    ? {
        accepts: readonly SingleStepTypes<Inner>['accepts'][];
        input: SingleStepTypes<Inner>['accepts'][];
        output: ItemResult<SingleStepTypes<Inner>['output']>[];
        proposed: SingleStepTypes<Inner>['proposed'];
      }
    : S extends Parallel<infer Inner>
      ? {
          accepts: AcceptedByAll<Inner>;
          input: AcceptedByAll<Inner>;
          output: { [Key in keyof Inner]: ItemResult<SingleStepTypes<Inner[Key]>['output']> };
          proposed: SingleStepTypes<Inner[keyof Inner]>['proposed'];
        }
      : SingleStepTypes<S>;

export type SingleStepTypes<S> =
  S extends Agent<infer Accepts, infer Input, infer Output, infer Proposed extends Action>
    ? { accepts: Accepts; input: Input; output: Output; proposed: Proposed }
    : S extends (input: infer Input, context: CallContext) => infer Output
      ? { accepts: Input; input: Input; output: Awaited<Output>; proposed: never }
      : never;

/** The intersection of what the members accept. */
export type AcceptedByAll<Inner> = {
  [Key in keyof Inner]: (input: SingleStepTypes<Inner[Key]>['accepts']) => void;
}[keyof Inner] extends (input: infer All) => void
  ? All
  : never;

export interface EachOptions {
  /** How many items it works on at once, up to 500. Default: 10. */
  max?: number;
}

/** Makes a step that runs another on every item of a list. One item's failure stops no other. */
export function each<Inner extends Agent | FunctionStep>(step: Inner, options: EachOptions = {}): Each<Inner> {
  const checks = new DefinitionChecks('Step', 'each');
  checks.options(options, ['max']);
  checkBranch(checks, step);
  const max = checks.count('max', options.max ?? 10);
  if (max > BRANCHES_AT_ONCE) checks.fail(`max must be ${BRANCHES_AT_ONCE} or less.`);
  return { kind: 'each', step, max };
}

/** Gives one message to several steps at once, and yields their results by key. One's failure stops no other. */
export function parallel<Inner extends Members>(steps: Inner): Parallel<Inner> {
  const checks = new DefinitionChecks('Step', 'parallel');
  const members = Array.isArray(steps) ? [] : Object.entries(steps ?? {});
  if (members.length === 0) checks.fail('it takes steps by name, as in parallel({ damage, cover }).');
  for (const [key, step] of members) {
    checks.name(key);
    checkBranch(checks, step);
  }
  return { kind: 'parallel', steps };
}

function checkBranch(checks: DefinitionChecks, step: Agent | FunctionStep): void {
  if (typeof step === 'function') return;
  if (step?.kind !== 'agent') checks.fail('it takes an agent or a function.');
  if (step.spec.conversational) checks.fail('a run has one conversation, which cannot fan out.');
  if (step.spec.verifies) checks.fail('a verifier has one author to send work back to.');
  if (step.spec.stream) checks.fail('a run streams one reply at a time, so an agent that streams cannot fan out.');
}

/** @internal */
export function isAgent(step: Step | undefined): step is Agent {
  return typeof step === 'object' && step.kind === 'agent';
}

/** @internal */
export function isEach(step: Step | undefined): step is Each {
  return typeof step === 'object' && step.kind === 'each';
}

/** @internal */
export function isParallel(step: Step | undefined): step is Parallel {
  return typeof step === 'object' && step.kind === 'parallel';
}

/** @internal */
export function agentOf(step: Step | undefined): Agent | undefined {
  const single = isEach(step) ? step.step : step;
  return isAgent(single) ? single : undefined;
}

/** @internal A member of a `parallel`, or an agent that the step's agent can call. */
export function partOf(step: Step | undefined, name: string): Step | undefined {
  if (isParallel(step)) return Object.hasOwn(step.steps, name) ? step.steps[name] : undefined;
  return agentOf(step)?.spec.agents.find((agent) => agent.name === name);
}

/** @internal Every agent that these steps can run, those that agents call among them. */
export function agentsIn(steps: Iterable<Step> = []): Agent[] {
  const found = [...steps].flatMap((step) => {
    if (isParallel(step)) return agentsIn(Object.values(step.steps));
    const agent = agentOf(step);
    return agent ? [agent, ...agentsIn(agent.spec.agents)] : [];
  });
  return [...new Set(found)];
}
