// An outside agent is one that does not run on Belay. Each of its calls is stored as one short run.
import type { CallSummary } from '../api/calls.ts';
import type { Json } from '../values/json.ts';

/** The colon keeps these names apart from any that `flow` accepts. */
export const OUTSIDE_PREFIX = 'outside:';

export function outsideFlowName(agent: string): string {
  return OUTSIDE_PREFIX + agent;
}

/** Undefined for any other flow. */
export function outsideAgentOf({ flow }: { flow: string }): string | undefined {
  return flow.startsWith(OUTSIDE_PREFIX) ? flow.slice(OUTSIDE_PREFIX.length) : undefined;
}

export function isOutside(run: { flow: string }): boolean {
  return outsideAgentOf(run) !== undefined;
}

/** The input of such a run. It is the model's word, and so is evidence of nothing. */
export type StoredCall = {
  kind: 'tool' | 'action';
  name: string;
  input: Json;
  /** As the caller named it. */
  conversation?: string;
  confidence?: number;
};

/** One line of the conversation that a caller has sent. */
export type SentLine =
  { from: 'user' | 'agent' | 'system'; text: string } | { from: 'tool'; name: string; input: Json; result: Json };

/** Turn 0 would make its write a step of a plan. */
export const CALL_PLACE = { strand: 'main', visit: 1, turn: 1, call: 0 };

/** Undefined for any other run. */
export function summaryOfCall(run: { flow: string; input: Json }): CallSummary | undefined {
  const agent = outsideAgentOf(run);
  if (agent === undefined) return undefined;
  const { kind, name, conversation } = run.input as StoredCall;
  return { agent, kind, name, conversation };
}
