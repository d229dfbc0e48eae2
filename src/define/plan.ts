import { z } from 'zod';
import { checkArguments } from '../values/conform.ts';
import type { Json } from '../values/json.ts';
import { shownAs } from '../values/json-schema.ts';
import { traitsOf } from '../values/zod-parts.ts';
import type { Action } from './action.ts';

/** One proposed write. Its input is in the form that the action's schema takes, before any transform. */
export type PlanStep<Proposed extends Action = Action> =
  Proposed extends Action<infer Name, unknown, infer Input> ? { action: Name; input: Input } : never;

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
  const steps = actions.map((action) => z.object({ action: z.literal(action.name), input: unconverted(action) }));
  const step = z.discriminatedUnion('action', steps as [(typeof steps)[number]]);
  return z.array(step) as unknown as z.ZodType<Plan<Proposed>, Plan<Proposed>>;
}

/** The gate converts an input. A step that did so too would hand its route a plan in other units than `to.commit` takes. */
function unconverted({ inputSchema, spec }: Action): z.ZodType {
  if (!traitsOf(inputSchema).converts) return inputSchema;
  const checking = z.unknown().superRefine(async (input, context) => {
    const checked = await checkArguments(inputSchema, input as Json);
    if (!checked.ok) context.addIssue(checked.problem);
  });
  return shownAs(spec.shownSchema, checking);
}
