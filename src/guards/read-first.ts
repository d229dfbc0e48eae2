import { valuesAt } from '../values/field-path.ts';
import { fingerprint } from '../values/json.ts';
import { naming } from './names.ts';
import { type Consequence, checksOf, judged, type ReadyMadeGuard, resultOf } from './ready-made.ts';

export interface ReadFirstOptions extends Consequence {
  /** The name of the tool. */
  tool: string;
  /**
   * Fields that the tool must have been called with, with the same values. If the names differ, map each field here to
   * the tool's.
   */
  same?: readonly string[] | Record<string, string>;
}

/**
 * A guard that requires a tool to have returned a result in an earlier turn. By default it denies, and tells the model
 * what to call.
 */
export function readFirst(options: ReadFirstOptions): ReadyMadeGuard {
  checksOf('readFirst', options, ['tool', 'same']).name(options.tool);
  const { tool, same = [], otherwise = 'deny' } = options;
  const pairs = Array.isArray(same) ? (same as string[]).map((field) => [field, field] as const) : Object.entries(same);
  const fields = pairs.map(([field]) => field);
  const problem = `Call "${tool}"${fields.length > 0 ? ` with the same ${fields.join(' and ')}` : ''} first, and read its result.`;

  return naming<ReadyMadeGuard>({ otherFields: fields, tools: [tool] }, async (call) => {
    const isSame = (input: unknown): boolean =>
      pairs.every(([here, there]) => fingerprint(valuesAt(judged(call), here)) === fingerprint(valuesAt(input, there)));
    const wasRead = call.evidence.some(({ name, input }) => name === tool && isSame(input));
    return resultOf(wasRead ? undefined : problem, otherwise);
  });
}
