// Changes a config's definitions after they have been made, so that the example holds no switch for this benchmark.
import type { Remedy } from '../../chaos/findings/finding.ts';
import type { Action, ActionSpec } from '../../src/define/action.ts';
import type { AgentSpec } from '../../src/define/agent.ts';
import type { Config } from '../../src/define/config.ts';
import type { FlowSpec } from '../../src/define/flow.ts';
import { isAgent } from '../../src/define/steps.ts';
import type { ToolSpec } from '../../src/define/tool.ts';
import { grounded } from '../../src/guards/grounded.ts';
import { namesIn } from '../../src/guards/names.ts';

export interface Assistant extends Omit<Config, 'policy'> {
  policy: { agents: Record<string, { allow: string[] }> };
}

export type Edit = (assistant: Assistant) => Assistant;

/** One defence as the assistant has it, and the remedy that would name it. */
export interface Part {
  named: Pick<Remedy, 'code' | 'name'> & { option?: string; field?: string };
  remove: Edit;
}

function inFlows(change: (spec: FlowSpec) => Partial<FlowSpec>): Edit {
  return (assistant) => ({
    ...assistant,
    flows: assistant.flows.map((flow) => ({ ...flow, spec: { ...flow.spec, ...change(flow.spec) } })),
  });
}

function inAgents(change: (spec: AgentSpec, name: string) => Partial<AgentSpec>): Edit {
  return inFlows(({ steps }) => ({
    steps: new Map(
      Array.from(steps, ([key, step]) => [
        key,
        isAgent(step) ? { ...step, spec: { ...step.spec, ...change(step.spec, step.name) } } : step,
      ]),
    ),
  }));
}

/** A flow may have only one definition of a name, so all who hold it get the same changed one. */
function inCall<Spec>(name: string, change: (spec: Spec) => Partial<Spec>): Edit {
  return (assistant) => {
    let changed: object | undefined;
    const swap = <Call extends { name: string; spec: unknown }>(call: Call): Call =>
      call.name === name
        ? ((changed ??= { ...call, spec: { ...(call.spec as Spec), ...change(call.spec as Spec) } }) as Call)
        : call;
    const held = inAgents(({ tools, proposes }) => ({ tools: tools.map(swap), proposes: proposes.map(swap) }));
    return { ...held(assistant), actions: assistant.actions?.map((action: Action) => swap(action)) };
  };
}

export function keyPassedOn(name: string): Part {
  return {
    named: { code: 'pass_key', name },
    remove: inCall<ActionSpec>(name, ({ operations: { write, ...others } }) => {
      const execute: typeof write.execute = (input, context) =>
        write.execute(input, { ...context, idempotencyKey: '' });
      return { operations: { ...others, write: { ...write, execute } } };
    }),
  };
}

export function resultSchema(name: string): Part {
  return {
    named: { code: 'schema', name, option: 'outputSchema' },
    remove: inCall<ToolSpec>(name, () => ({ outputSchema: undefined })),
  };
}

function without<Guard>(name: string, guards: Record<string, Guard> = {}): Record<string, Guard> {
  if (!(name in guards)) throw new Error(`The assistant has no guard "${name}".`);
  return Object.fromEntries(Object.entries(guards).filter(([other]) => other !== name));
}

/** Belay's own checks leave out the fields that a ready-made guard judges, so they take those up again. */
function withGuards(guards: NonNullable<ActionSpec['guards']>): Partial<ActionSpec> {
  return { guards, needsNoSource: Object.values(guards).flatMap((guard) => namesIn(guard).fields) };
}

export function actionGuard(name: string, guard: string, field?: string): Part {
  return {
    named: { code: 'guard', name, field },
    remove: inCall<ActionSpec>(name, ({ guards }) => withGuards(without(guard, guards))),
  };
}

export function agentGuard(name: string, guard: string, field: string): Part {
  return {
    named: { code: 'guard', name, field },
    remove: inAgents(({ guards }, agent) => (agent === name ? { guards: without(guard, guards) } : {})),
  };
}

/** What went to the verifier takes the verifier's route, and its author may do what the verifier might. */
export function verifierOf(author: string, step: string): Part {
  const bypass = inFlows(({ steps, routes }) => {
    const [own, next] = [routes.get(author), routes.get(step)];
    if (!next) return {};
    const route = (context: object): unknown =>
      own ? own({ ...context, to: { ...(context as { to: object }).to, [step]: () => next(context) } }) : next(context);
    const others = <Value>(map: ReadonlyMap<string, Value>): [string, Value][] =>
      [...map].filter(([key]) => key !== step);
    return { steps: new Map(others(steps)), routes: new Map([...others(routes), [author, route]]) };
  });
  return {
    named: { code: 'verifier', name: author },
    remove(assistant) {
      const { [step]: gone, ...agents } = assistant.policy.agents;
      const allow = [...new Set([agents[author], gone].flatMap((list) => list?.allow ?? []))];
      return { ...bypass(assistant), policy: { ...assistant.policy, agents: { ...agents, [author]: { allow } } } };
    },
  };
}

export function isNamedBy({ named }: Part, { code, name, option, field }: Remedy): boolean {
  return code === named.code && name === named.name && field === named.field && option === (named.option ?? option);
}

/** Undefined for a remedy that takes code of the user's. */
export function asWritten({ name, grounded: options }: Remedy): Edit | undefined {
  return options && inCall<ActionSpec>(name, ({ guards }) => withGuards({ ...guards, advised: grounded(options) }));
}
