// Valid YAML that says something other than its writer meant. No schema can notice these in a free-form value.
import { type Document, isMap, isPair, isScalar, visit } from 'yaml';

export interface Located {
  offset: number;
  message: string;
}

/** " #1001" or " #{{run}}" straight after a value. A comment that is meant as one seldom starts so. */
const NUMBER_SIGN = /^ ?(#[\w-]*[\d{][\w{}-]*)/;
/** An order number, a postcode or a phone number. Shorter ones, such as the month 03, are meant as numbers. */
const CODE = /^(?:0\d{3,}|\+\d{7,})$/;
/** What Python and JavaScript print where JSON has no value. */
const NOT_JSON = /^(?:NaN|-?Infinity|None|undefined)$/;

function isUnder(path: readonly unknown[], keys: readonly string[]): boolean {
  return path.some((above) => isPair(above) && keys.includes(String(above.key)));
}

/** Finds text such as `Order #1001 was late`, which YAML ends at the "#". Given `keys`, it looks only below those. */
export function textsCutShort(document: Document, text: string, keys?: readonly string[]): Located[] {
  const found: Located[] = [];
  visit(document, {
    Scalar(_, { type, value, range }, path) {
      if (type !== 'PLAIN' || !range || (typeof value !== 'string' && value !== null)) return;
      const [, lost] = NUMBER_SIGN.exec(text.slice(range[1], range[1] + 100)) ?? [];
      if (!lost || (keys && !isUnder(path, keys))) return;
      const message = `YAML reads "${lost}" and the rest of the line as a comment.`;
      found.push({ offset: range[1], message: `${message} Put the text in quotes, or a space after "#".` });
    },
  });
  return found;
}

/** Finds values such as `00123` below the given keys. As numbers, they lose their leading zeros or their "+". */
export function codesReadAsNumbers(document: Document, keys: readonly string[]): Located[] {
  const found: Located[] = [];
  visit(document, {
    Scalar(_, { value, source = '', range }, path) {
      if (typeof value === 'number' && range && CODE.test(source) && isUnder(path, keys))
        found.push({ offset: range[0], message: `YAML reads ${source} as ${value}. If it is text, put it in quotes.` });
    },
  });
  return found;
}

/** Finds `{{run}}` at the start of a value, which YAML reads as a map with a map for its key. */
export function barePlaceholders(document: Document, text: string): Located[] {
  const found: Located[] = [];
  visit(document, {
    Pair(_, { key }) {
      const [start, end] = (isMap(key) && key.range) || [0, 0];
      const bare = text.slice(start, end);
      if (/^\{\w+\}$/.test(bare))
        found.push({ offset: start, message: `Text that begins with {${bare}} needs quotes.` });
    },
  });
  return found;
}

/** Finds keys with no colon between braces. YAML makes them of what follows a comma in text. */
export function bareKeys(document: Document, text: string): Located[] {
  const found: Located[] = [];
  visit(document, {
    Pair(index, { key, value }) {
      if (value !== null || !isScalar(key) || !key.range) return;
      const bare = text.slice(key.range[0], key.range[1]);
      // `{ refund }` is meant as it is read.
      if (index === 0 && !bare.includes(':')) return;
      found.push({ offset: key.range[0], message: `"${bare}" is read as a key with no value. ${BETWEEN_BRACES}` });
    },
  });
  return found;
}

export const BETWEEN_BRACES = 'Between { and }, text with a comma needs quotes, and a colon needs a space after it.';

/** For a JSON file. JSON forbids these words, and YAML would read each as text. */
export function wordsOutsideJson(document: Document): Located[] {
  const found: Located[] = [];
  visit(document, {
    Scalar(_, { type, source = '', range }) {
      if (type === 'PLAIN' && range && NOT_JSON.test(source))
        found.push({ offset: range[0], message: `JSON has no ${source}. Write a number, null, or text in quotes.` });
    },
  });
  return found;
}

/** Turns a whole number that reading would round into text. One so long is an id, and every digit of it counts. */
export function keepLongIds(document: Document): void {
  visit(document, {
    Scalar(_, node) {
      const { value, source = '' } = node;
      if (typeof value === 'number' && /^-?[1-9]\d{15,}$/.test(source) && String(value) !== source) node.value = source;
    },
  });
}
