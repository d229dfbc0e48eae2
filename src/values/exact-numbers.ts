// JSON loses numbers in silence: parsing rounds a long one, and writing turns NaN into null.
// This file imports nothing, since the client uses it too.

const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"?|-?\d+(?:\.\d+)?(?:[eE][+-]?\d+)?/g;
/** Any number with fewer digits, and no exponent, is exact. */
const MAY_BE_ROUNDED = /\d[\d.]{15}|\d[eE]/;
const SURE_DIGITS = 15;

/** Whether reading this decimal text as a number would change it. */
export function wouldBeRounded(text: string): boolean {
  const number = Math.abs(Number(text));
  const [mantissa = '', exponent] = text.toLowerCase().split('e');
  const digits = significant(mantissa);
  if (digits === '') return false;
  if (number === 0 || !Number.isFinite(number) || digits.length > 100) return true;
  // Up here even a number that reads back the same may have been rounded by whoever passed it on.
  if (number > Number.MAX_SAFE_INTEGER) return exponent === undefined || digits.length > SURE_DIGITS;
  // Some languages print more digits than are needed, such as 0.10000000000000001 for 0.1.
  const spellings = [number.toExponential(), number.toExponential(digits.length - 1)];
  return !spellings.some((spelling) => significant(spelling.replace(/e.*/, '')) === digits);
}

function significant(mantissa: string): string {
  return /[1-9](?:\d*[1-9])?/.exec(mantissa.replace('.', ''))?.[0] ?? '';
}

const isRounded = (token: string): boolean => !token.startsWith('"') && wouldBeRounded(token);

/** Why this JSON cannot be parsed without changing a number. Undefined if it can. */
export function roundingIn(json: string): string | undefined {
  const number = MAY_BE_ROUNDED.test(json) ? json.match(STRING_OR_NUMBER)?.find(isRounded) : undefined;
  return (
    number && `The number ${number.slice(0, 50)} has too many digits to be read exactly. Send it as text, in quotes`
  );
}

/** For JSON whose sender cannot be asked again: a number that parsing would round becomes text. */
export function withLongNumbersQuoted(json: string): string {
  if (!MAY_BE_ROUNDED.test(json)) return json;
  return json.replace(STRING_OR_NUMBER, (token) => (isRounded(token) ? `"${token}"` : token));
}

/**
 * A replacer for `JSON.stringify`. As null, a failed sum would be taken for a field that was left out, and "no amount"
 * can mean "all of it". As text, it is refused by name.
 */
export function spellingOutNaN(this: unknown, key: string, value: unknown): unknown {
  const original: unknown = Reflect.get(Object(this), key);
  const isLost = original instanceof Date ? value === null : typeof value === 'number' && !Number.isFinite(value);
  return isLost ? String(original) : value;
}
