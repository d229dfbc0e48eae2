import { fieldLabel, isInCents, label, plainMessage, scalar } from '../text/values.ts';
import type { Schema } from './shape.ts';
import { nameAsShown, schemaAt } from './units.ts';

export interface Fault {
  /** Such as `.lines[0].amount`. Undefined if it is about no one field, as a rule's or a guard's refusal is. */
  path?: string;
  message: string;
  /** The message, with the name of its field. */
  sentence: string;
}

const REWORDINGS: [RegExp, string][] = [
  [/^Invalid input: expected \w+, received (undefined|null)$/, 'Fill this in'],
  [/^Too small: expected string to have >=1 characters$/, 'Fill this in'],
  [/^Too small: expected array to have >=1 items$/, 'Add at least one'],
  [/^Invalid option: .*/, 'Choose one of the options'],
  [/^Invalid string: must match pattern .*/, 'This is not in the form that is expected'],
  [/^Too (?:small|big): expected \w+ to (be|have) /, 'It must $1 '],
  [/^(It must \w+) >=/, '$1 at least '],
  [/^(It must \w+) <=/, '$1 at most '],
  [/^(It must \w+) >/, '$1 more than '],
  [/^(It must \w+) </, '$1 less than '],
  [/ \((rule|guard) "[^"]*"\)$/, ''],
  [/(?<![.!?)])$/, '.'],
];

const LIMIT = /(?<=^It must be (?:at least|at most|more than|less than) )-?\d+(?:\.\d+)?(?=\.$)/;
const FIELD = /(?:[\w$]+|\[[^\]]+\])(?:\.[\w$]+|\[[^\]]+\])*/.source;

/** The server's refusal of an edit, field by field. `isRooted`: its paths start with "input" or "output". */
export function faultsIn(detail: string, isRooted: boolean, schema: Schema = {}): Fault[] {
  return detail.split(new RegExp(`; (?=${FIELD}: )`)).map((line) => {
    const [, field, said = line] = new RegExp(`^(${FIELD}): (.*)$`, 's').exec(line) ?? [];
    const path = (isRooted ? field?.replace(/^(input|output)\b/, '') : field)?.replace(/^[\w$]/, '.$&');
    const reworded = plainMessage(REWORDINGS.reduce((text, [from, to]) => text.replace(from, to), said));
    const name = path?.replace(/\[(\d+)\]/g, (_, index) => ` ${Number(index) + 1}`).replace(/[["\]]/g, ' ');
    // The schema's limits are in cents, and the field is not.
    const keys = path?.replace(/(\[\d+\])+$/, '').match(/[^.["\]]+/g) ?? [];
    const shown = nameAsShown(keys.at(-1) ?? '', schemaAt(schema, keys));
    const message = reworded.replace(LIMIT, (limit) => scalar(Number(limit), shown));
    const heading = isInCents(name ?? '') ? fieldLabel(name ?? '', 0) : label(name ?? '');
    return { path, message, sentence: name ? `${heading}: ${message}` : message };
  });
}

/** As the server writes it. */
export function pathTo(parent: string, key: string | number): string {
  if (typeof key === 'number') return `${parent}[${key}]`;
  return /[^\w$]/.test(key) ? `${parent}[${JSON.stringify(key)}]` : `${parent}.${key}`;
}
