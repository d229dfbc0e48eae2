// A number is shown and typed in whole units only where its name or its schema says that it holds cents. Any other is
// left as it is: "the smallest unit" is a hundredth of a dollar, but a whole yen.
import { isInCents, isRecord } from '../text/values.ts';
import { numberIn, type Schema, shapeOf } from './shape.ts';

const SAYS_CENTS = /(?:^|\(|(?<!\b(?:not|never|than|of) )\bin (?:us |usd |euro |eur |whole )?)cents\b/i;
/** As a card shows it. With both marks there is no doubt which is which. */
const GROUPED = /^-?[1-9]\d{0,2}(,\d{3})+\.\d+$/;
/** In much of the world, 1.200 is twelve hundred. */
const MAY_BE_THOUSANDS = /^-?[1-9]\d{0,2}\.\d{3}$/;

/** The rest of the console knows cents by a field's name, so what only the schema says is added to the name. */
export function nameAsShown(name: string, schema: Schema): string {
  const shape = shapeOf(schema);
  if (isInCents(name) || !holdsNumbers(schema)) return name;
  const said = [shape, ...(shape.type === 'list' ? [shapeOf(shape.item)] : [])];
  return said.some(({ title = '', description = '' }) => SAYS_CENTS.test(title) || SAYS_CENTS.test(description))
    ? `${name} cents`
    : name;
}

export function holdsNumbers(schema: Schema): boolean {
  const shape = shapeOf(schema);
  if (shape.type === 'choice') return shape.options.every((option) => typeof option === 'number');
  return shape.type === 'list' ? holdsNumbers(shape.item) : shape.type === 'number';
}

/** A copy to show, in which each field has the name that `nameAsShown` gives it. */
export function asShown(value: unknown, schema: Schema = {}): unknown {
  if (Array.isArray(value)) return value.map((item) => asShown(item, schemaAt(schema, ['0'])));
  if (!isRecord(value)) return value;
  const fields = Object.entries(value).map(([name, field]) => {
    const own = schemaAt(schema, [name]);
    return [nameAsShown(name, own), asShown(field, own)];
  });
  return Object.fromEntries(fields);
}

export function schemaAt(schema: Schema, [key, ...rest]: string[]): Schema {
  if (key === undefined) return schema;
  const shape = shapeOf(schema);
  const field = shape.type === 'object' ? shape.fields.find(({ name }) => name === key)?.schema : undefined;
  return schemaAt(shape.type === 'list' ? shape.item : (field ?? {}), rest);
}

/** The number that is sent for what was typed. Text that two people would read differently is refused. */
export function readNumber(
  typed: string,
  { isWhole, isMoney }: { isWhole: boolean; isMoney: boolean },
): { value: number } | { problem: string } {
  const text = GROUPED.test(typed.trim()) ? typed.trim().replaceAll(',', '') : typed.trim();
  const number = numberIn(text);
  if (number === undefined || (isMoney && text.includes('e')))
    return { problem: 'Enter a number in plain digits, with no commas or signs such as $.' };
  // Whoever types 60.00 thinks of dollars, and this field may hold cents.
  if (isWhole && !isMoney && !/^-?\d+$/.test(text)) return { problem: 'Enter a whole number, with no decimal point.' };
  if (MAY_BE_THOUSANDS.test(text)) {
    const small = text.endsWith('0') ? text.slice(0, -1) : `${text}0`;
    return { problem: `This can be read in two ways. Enter ${text.replace('.', '')} or ${small}.` };
  }
  const value = isMoney ? Number(`${text}e2`) : number;
  return isWhole && !Number.isInteger(value) ? { problem: 'Enter at most two decimal places.' } : { value };
}
