import { z } from 'zod';
import type { Json } from '../values/json.ts';
import type { Action } from './action.ts';

/** One proposed write. */
export type PlanStep<Proposed extends Action = Action> =
  Proposed extends Action<infer Name, infer Input> ? { action: Name; input: Input } : never;

/** Writes that have been proposed and not run. `to.commit` runs them in order. */
export type Plan<Proposed extends Action = Action> = PlanStep<Proposed>[];

/** What the ledger says of one step of a committed plan. */
export interface Receipt {
  id: string;
  action: string;
  input: Json;
  /** `duplicate`: this write had been made before. `cancelled`: a person withdrew it during its hold. */
  status: 'applied' | 'duplicate' | 'cancelled';
  result: Json;
}

/** The schema of a plan, for the `inputSchema` of a step that inspects one. */
export function planOf<Proposed extends Action>(
  actions: readonly Proposed[],
): z.ZodType<Plan<Proposed>, Plan<Proposed>> {
  const steps = actions.map(({ name, inputSchema }) => z.object({ action: z.literal(name), input: inputSchema }));
  const step = z.discriminatedUnion('action', steps as [(typeof steps)[number]]);
  return z.array(step) as unknown as z.ZodType<Plan<Proposed>, Plan<Proposed>>;
}
