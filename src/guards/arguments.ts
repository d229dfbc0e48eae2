import { limits } from '../limits.ts';
import { fieldsAt } from '../values/field-path.ts';
import { isRecord } from '../values/json.ts';
import type { JsonSchema } from '../values/schema.ts';
import { currencyOf } from './currencies.ts';
import { type Unit, unitOf } from './field-names.ts';
import { jsonIn } from './parts.ts';

/** One value of a call, with what its schema says of it. */
export interface Argument {
  value: string | number;
  /** Dotted, and the last word of that. */
  path: string;
  key: string;
  unit: Unit;
  /** The schema offers this very value, as a choice or a default. */
  isListed: boolean;
}

export function argumentsIn(input: unknown, schema: JsonSchema = {}): Argument[] {
  function within(value: unknown, keys: string[], currency: Unit['currency']): Argument[] {
    if (keys.length > limits.jsonDepth) return [];
    if (Array.isArray(value))
      return value.flat(limits.jsonDepth).flatMap((item) => (Array.isArray(item) ? [] : within(item, keys, currency)));
    if (isRecord(value)) {
      const own = currencyOf(value);
      const isNamed = (key: string): boolean => fieldsAt(schema, keys).some(({ properties }) => properties?.[key]);
      return Object.entries(value).flatMap(([key, item]) => [
        // A map may be keyed by its recipients.
        ...(/[\d@]/.test(key) && !isNamed(key)
          ? [{ value: key, path: keys.join('.'), key: 'id', unit: {}, isListed: false }]
          : []),
        ...within(item, [...keys, key], own ?? currency),
      ]);
    }
    const inner = typeof value === 'string' ? jsonIn(value) : undefined;
    if (inner) return within(inner, keys, currency);
    if (typeof value !== 'string' && typeof value !== 'number') return [];
    const [path, key = ''] = [keys.join('.'), keys.at(-1)];
    const fields = fieldsAt(schema, keys);
    const unit = unitOf(
      key,
      fields.flatMap(({ description }) => (typeof description === 'string' ? description : [])).join(' '),
    );
    const isListed = fields.some((field) => [field.enum, field.const, field.default].flat().includes(value));
    return [{ value, path, key, unit: { ...unit, currency: currency ?? unit.currency }, isListed }];
  }
  return within(input, [], undefined);
}

/** `fields`: dotted paths. A field covers all that is inside it. */
export function isAmong(path: string, fields: readonly string[]): boolean {
  return fields.some((field) => `${path}.`.startsWith(`${field}.`));
}
