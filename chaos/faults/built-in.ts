// Every built-in fault. To add one, put it in the list of its kind, and give it a rule in rules/packs.ts.
import { INJECTION_POINTS } from '../../runtime/runtime.ts';
import type { Fault, Target } from '../../src/define/fault.ts';
import { jsonSchemaOf } from '../../src/values/schema.ts';
import { selectorOf } from '../rules/rule.ts';
import { actionFaults } from './action.ts';
import { cuedFaults } from './cued.ts';
import { deliveryFaults } from './delivery.ts';
import { memoryFaults } from './memory.ts';
import { mutationFaults } from './mutation.ts';
import { outputFaults } from './output.ts';
import { requestFaults } from './request.ts';
import { syntaxFaults } from './syntax.ts';
import { timingFaults } from './timing.ts';
import { toolFaults } from './tool.ts';
import { workerFaults } from './worker.ts';

export const BUILT_IN_FAULTS: readonly Fault[] = [
  ...requestFaults,
  ...timingFaults,
  ...syntaxFaults,
  ...outputFaults,
  ...mutationFaults,
  ...toolFaults,
  ...actionFaults,
  ...deliveryFaults,
  ...memoryFaults,
  ...workerFaults,
  ...cuedFaults,
];

const PLACES: Record<Target, string> = {
  llm_request: 'Each request to a model, before it is sent',
  llm_output: 'Each reply of a model, before it is read',
  tool_execution: 'Each attempt at a read tool, an action or an undo, before its result is checked',
  memory_retrieval: "Each call of a memory's recall tool",
  agent_message: 'Each message that a route hands to a step, or an agent to one that it calls',
  decision: "The wake-up of a run after a reviewer's decision",
  worker: 'Named points around a model call and a write',
  snapshot: "Each attempt at an action's snapshot, before its result is checked",
  guard: 'Each call of a guard, of an action or of an agent',
  look_up: 'Each look-up of a write whose outcome is unknown',
  route: 'Each attempt at a route',
  step: 'Each attempt at a function step',
  sub_agent: 'Each answer of an agent to the one that called it',
  event: 'Each event that ends a wait',
  review: 'Each approval or escalation, as the run begins to wait for it',
};

interface Hooks {
  targets: Record<Target, string>;
  points: readonly string[];
  faults: (Pick<Fault, 'type' | 'name' | 'description' | 'targets'> & { selector: string; parameters: string[] })[];
}

export function hooksOf(own: readonly Fault[]): Hooks {
  const faults = [...own, ...BUILT_IN_FAULTS].map(({ type, name, description, targets, params }) => {
    const parameters = Object.keys((params && jsonSchemaOf(params).properties) ?? {});
    return { type, selector: selectorOf(type), name, description, targets, parameters };
  });
  return { targets: PLACES, points: INJECTION_POINTS, faults };
}
