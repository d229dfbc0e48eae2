// Which control a JSON Schema calls for. Whatever has none is edited as JSON.
import { wouldBeRounded } from '../../../src/values/exact-numbers.ts';
import { isRecord } from '../text/values.ts';

export type Schema = Record<string, unknown>;

export type Shape = { title?: string; description?: string; isNullable: boolean } & (
  | { type: 'choice'; options: unknown[] }
  | { type: 'text'; isLong: boolean; isDate: boolean }
  | { type: 'number'; isWhole: boolean }
  | { type: 'boolean' }
  | { type: 'object'; fields: { name: string; schema: Schema; isRequired: boolean }[] }
  | { type: 'list'; item: Schema }
  | { type: 'json' }
);

const LONG_TEXT_CHARS = 300;

const asSchema = (value: unknown): Schema => (isRecord(value) ? value : {});
const asList = (value: unknown): unknown[] => (Array.isArray(value) ? value : value === undefined ? [] : [value]);
const asText = (value: unknown): string | undefined => (typeof value === 'string' ? value : undefined);

export function shapeOf(schema: Schema): Shape {
  const { anyOf, oneOf, ...own } = schema;
  const union = anyOf ?? oneOf;
  const all = union ? asList(union).map(asSchema) : asList(own.type).map((type): Schema => ({ ...own, type }));
  const variants = all.length > 0 ? all.filter(({ type }) => type !== 'null') : [own];
  const [only = {}] = variants;
  const common = {
    title: asText(own.title ?? only.title),
    description: asText(own.description ?? only.description),
    isNullable: all.some(({ type }) => type === 'null'),
  };
  if (variants.length > 0 && variants.every((variant) => 'enum' in variant || 'const' in variant)) {
    const options = variants.flatMap((variant) => ('const' in variant ? [variant.const] : asList(variant.enum)));
    return { ...common, type: 'choice', options };
  }
  if (variants.length !== 1) return { ...common, type: 'json' };
  if (only.anyOf ?? only.oneOf) return { ...shapeOf(only), ...common };

  const { type, properties, items, required, maxLength, format } = only;
  const isDate = format === 'date' || format === 'date-time';
  if (type === 'string') return { ...common, type: 'text', isLong: Number(maxLength) > LONG_TEXT_CHARS, isDate };
  if (type === 'number' || type === 'integer') return { ...common, type: 'number', isWhole: type === 'integer' };
  if (type === 'boolean') return { ...common, type: 'boolean' };
  if (type === 'array' && isRecord(items)) return { ...common, type: 'list', item: items };
  if (type !== 'object' || !isRecord(properties)) return { ...common, type: 'json' };
  const fields = Object.entries(properties).map(([name, field]) => {
    return { name, schema: asSchema(field), isRequired: asList(required).includes(name) };
  });
  return { ...common, type: 'object', fields };
}

/** A control for another type would hide the value, and send it all the same. */
export function fits(shape: Shape, value: unknown): boolean {
  if (value == null) return true;
  if (shape.type === 'choice') return shape.options.includes(value);
  if (shape.type === 'object') return isRecord(value);
  if (shape.type === 'list') return Array.isArray(value);
  return shape.type === 'json' || typeof value === (shape.type === 'text' ? 'string' : shape.type);
}

/** What a new value starts as. A number or a choice is left open, so that none is sent unless someone picked it. */
export function blankFor(schema: Schema): unknown {
  if ('default' in schema) return schema.default;
  const shape = shapeOf(schema);
  if (shape.type === 'list') return [];
  if (shape.type === 'boolean') return false;
  if (shape.type === 'text') return '';
  if (shape.type === 'choice' && shape.options.length === 1) return shape.options[0];
  if (shape.type !== 'object') return undefined;
  const required = shape.fields.filter(({ isRequired }) => isRequired);
  return Object.fromEntries(required.map((field) => [field.name, blankFor(field.schema)]));
}

/** Undefined unless the whole text is a number that JSON carries exactly. "1,000" is read differently in different countries. */
export function numberIn(text: string): number | undefined {
  const number = /^-?(\d+\.?\d*|\.\d+)(e-\d+)?$/.test(text.trim()) ? Number(text) : Number.NaN;
  return Number.isNaN(number) || wouldBeRounded(text.trim()) ? undefined : number;
}
