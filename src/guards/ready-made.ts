import type { GuardContext, GuardResult } from '../define/action.ts';
import { DefinitionChecks } from '../define/checks.ts';
import type { Citation } from '../record/message.ts';
import type { JsonSchema } from '../values/schema.ts';

/** @internal Under this key, the runtime gives guards the schema of what they judge, for the units of its fields. */
export const JUDGED_SCHEMA = Symbol.for('belay.judged-schema');

export type JudgedCall = GuardContext & { input: unknown; output?: unknown; basis?: readonly Citation[] };

/** Fits an action, where it judges the input, and an agent, where it judges the output. */
export type ReadyMadeGuard = (call: JudgedCall) => Promise<GuardResult>;

export interface Consequence {
  /** What a failure leads to. `{ review }` names the role, where `'review'` takes that of escalations. */
  otherwise?: 'deny' | 'review' | { review: string };
}

export function judged(call: JudgedCall): unknown {
  return 'output' in call ? call.output : call.input;
}

export function schemaOf(call: JudgedCall): JsonSchema | undefined {
  return (call as { [JUDGED_SCHEMA]?: () => JsonSchema | undefined })[JUDGED_SCHEMA]?.();
}

export function checksOf(guard: string, options: Consequence, known: string[]): DefinitionChecks {
  const checks = new DefinitionChecks('Guard', guard);
  checks.options(options, [...known, 'otherwise']);
  const { otherwise = 'deny' } = options;
  if (typeof otherwise === 'string') checks.oneOf('otherwise', otherwise, ['deny', 'review']);
  else if (typeof otherwise?.review !== 'string')
    checks.fail("otherwise must be 'deny', 'review' or { review: role }.");
  return checks;
}

export function resultOf(problem: string | undefined, otherwise: NonNullable<Consequence['otherwise']>): GuardResult {
  if (problem === undefined) return true;
  if (otherwise === 'deny') return problem;
  return { review: problem, by: otherwise === 'review' ? undefined : otherwise.review };
}
