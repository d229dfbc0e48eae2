import { fieldsAt } from '../values/field-path.ts';
import { isRecord } from '../values/json.ts';
import type { JsonSchema } from '../values/schema.ts';
import { currencyCalled } from './currencies.ts';
import { type Unit, unitOf } from './field-names.ts';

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
    if (Array.isArray(value)) return value.flatMap((item) => within(item, keys, currency));
    if (isRecord(value)) {
      const own = typeof value.currency === 'string' ? currencyCalled(value.currency) : undefined;
      return Object.entries(value).flatMap(([key, item]) => within(item, [...keys, key], own ?? currency));
    }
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
