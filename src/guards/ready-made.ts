import type { GuardContext, GuardResult } from '../define/action.ts';
import { DefinitionChecks } from '../define/checks.ts';
import type { Citation } from '../record/message.ts';
import { isPlainRecord, isRecord, type Json } from '../values/json.ts';
import type { JsonSchema } from '../values/schema.ts';

/** @internal Under this key, the runtime gives guards the schema of what they judge, for the units of its fields. */
export const JUDGED_SCHEMA = Symbol.for('belay.judged-schema');
/** @internal And under this one, what they judge in the form that its schema takes. */
export const AS_WRITTEN = Symbol.for('belay.as-written');
/** @internal True for an outside agent, which may have read and heard more than the evidence holds. */
export const PARTLY_KNOWN = Symbol.for('belay.partly-known');

export type JudgedCall = GuardContext & { input: unknown; output?: unknown; basis?: readonly Citation[] };

/** Fits an action, where it judges the input, and an agent, where it judges the output. */
export type ReadyMadeGuard = (call: JudgedCall) => Promise<GuardResult>;

export interface Consequence {
  /** What happens if the check fails. `'review'` asks the role for escalations, and `{ review }` names another. */
  otherwise?: 'deny' | 'review' | { review: string };
}

/**
 * People and records speak in the form that a schema takes, so a field that a transform has changed is judged as it was
 * written. A `scale` says how to compare the converted value.
 */
export function judged(call: JudgedCall, { scale }: { scale?: number } = {}): unknown {
  const parsed = 'output' in call ? call.output : call.input;
  return scale === undefined ? overlaid(parsed, (call as { [AS_WRITTEN]?: Json })[AS_WRITTEN]) : parsed;
}

/** A field that only the parsed value has must still be judged. */
function overlaid(parsed: unknown, written: unknown): unknown {
  if (Array.isArray(parsed) && Array.isArray(written))
    return parsed.length === written.length ? parsed.map((item, index) => overlaid(item, written[index])) : parsed;
  if (!isPlainRecord(parsed)) return written == null || isRecord(written) ? parsed : written;
  const fields = isRecord(written) ? written : {};
  return Object.fromEntries(Object.entries(parsed).map(([key, item]) => [key, overlaid(item, fields[key])]));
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
