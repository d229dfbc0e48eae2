// Reads the numbers in a text, with what stands around them: a currency, a sign, a unit.
import { CURRENCY, currencyCalled } from './currencies.ts';

const TIMES: Record<string, number> = {
  ...{
    k: 1e3,
    grand: 1e3,
    hundred: 100,
    thousand: 1e3,
    lakh: 1e5,
    million: 1e6,
    mn: 1e6,
    crore: 1e7,
    billion: 1e9,
    bn: 1e9,
  },
  ...{ 百: 100, 千: 1e3, 万: 1e4, 萬: 1e4, 百万: 1e6, 千万: 1e7, 亿: 1e8, 億: 1e8 },
};
const CENTS = String.raw`(?:¢|(?:euro ?)?cents?(?![a-z])|pence(?![a-z]))`;
// Bounded, so that a long row of digits is passed over at once. A plain space groups digits only before a currency.
const DIGITS = String.raw`\d{1,3}(?: \d{3}){1,5}(?:[.,]\d\d?)?(?= ?${CURRENCY})|\d{1,18}(?:[.,'\u00a0\u202f]\d{1,18}){0,6}`;
// Digits that are part of an id, a date or a time are no number.
const NUMBER = new RegExp(
  String.raw`(?<minus>(?<![\w)%-])[-−–]|\b(?:minus|negative) )?` +
    String.raw`(?:(?<before>${CURRENCY})(?:(?<=rs)\.)? ?(?<innerMinus>[-−])?|(?<![\w./#]|\w-|\d[,:]))` +
    String.raw`(?<digits>${DIGITS})(?![:/.,-]?\d)` +
    String.raw`(?<times>k(?![a-z])| ?(?:grand|hundred|thousand|lakh|million|mn|crore|billion|bn)(?![a-z])|[百千]万|[百千万萬亿億])?` +
    String.raw`(?=(?<cents> ?${CENTS})| ?(?<after>${CURRENCY})(?! ?\d)|(?<unit> ?(?:%|per ?cent\b)|[a-z]{1,7}\b|-(?=[a-z]))|(?!\w))`,
  'giu',
);
const MONTH = String.raw`(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sept?(?:ember)?|(?:oct|nov|dec)(?:ober|ember)?)\b`;
const ID_WORD = String.raw`(?<!(?:to|please) )\b(?:order|invoice|ticket|case|account|card|booking|id|number|no\.|zip|code|ending in)(?: is|:)? `;
/** What makes the digits after it, or before it, a date, a time or an id. */
const LABEL_BEFORE = new RegExp(
  String.raw`(?:\b${MONTH}\.? (?:\d\d?(?:st|nd|rd|th)?,? (?=\d{4}))?|${ID_WORD}(?=\d{4}))\d+$`,
  'i',
);
const LABEL_AFTER = new RegExp(
  String.raw`^(?:st|nd|rd|th| ?[ap]\.?m| o'clock| (?:of )?${MONTH}(?! (?:be|not|have)))\b|^[年月日号]`,
  'i',
);
const PLURAL_AFTER = /^ (?!(?:this|thanks|plus|less|perhaps)\b)[a-z]{3,20}s\b/i;
const AND_CENTS = new RegExp(String.raw`\b(\d{1,15}) (dollars?|euros?|pounds?),? (?:and )?(\d\d?) ${CENTS}`, 'gi');
const FULL_WIDTH = /[０-９＄￥]/g;

export interface Mention {
  /** Without its sign. "5k" is 5000, and "50 cents" is 0.5. */
  value: number;
  /** Another way to read it: "1.200" may be 1.2 or 1200. */
  orValue?: number;
  isNegative: boolean;
  /** A currency stands next to it. */
  isMoney: boolean;
  /** The ISO codes that the currency may stand for. */
  currency?: readonly string[];
  /** As in "2 ropes". */
  isCount: boolean;
  /** As in "20%" and "5kg". */
  unit?: string;
}

/** Those that could be an amount or a count. */
export function numbersIn(text: string): Mention[] {
  return mentionsIn(text).filter(({ unit }) => unit === undefined);
}

export function mentionsIn(text: string): Mention[] {
  const plain = text
    .replace(FULL_WIDTH, (sign) => sign.normalize('NFKC'))
    .replace(
      AND_CENTS,
      (_, whole: string, name: string, cents: string) => `${whole}.${cents.padStart(2, '0')} ${name}`,
    );
  return [...plain.matchAll(NUMBER)].flatMap(({ 0: match, index, groups = {} }): Mention[] => {
    const { minus, innerMinus, before, digits = '', times = '', cents, after, unit } = groups;
    const end = index + match.length;
    const following = plain.slice(end, end + 30);
    const isMoney = Boolean(before ?? after ?? cents);
    if (!isMoney && (LABEL_AFTER.test(following) || LABEL_BEFORE.test(plain.slice(Math.max(0, index - 30), end))))
      return [];
    // "3万5千" is one number, of which this is a piece.
    if (/[百千万萬亿億]/.test(plain.charAt(index - 1)) || (times && /^\d/.test(following))) return [];

    const scale = (TIMES[times.trim().toLowerCase()] ?? 1) / (cents ? 100 : 1);
    // In "$50 CAD", the code says more than the sign.
    const currency = currencyCalled(after ?? '') ?? currencyCalled(before ?? '');
    const [value = 0, orValue] = readingsOf(digits, currency).map((reading) =>
      Number((reading * scale).toPrecision(15)),
    );
    const isCount = !isMoney && PLURAL_AFTER.test(following);
    const measure = unit === '-' && isMoney ? undefined : unit?.trim();
    return [{ value, orValue, isNegative: Boolean(minus ?? innerMinus), isMoney, currency, isCount, unit: measure }];
  });
}

/** The last separator is the decimal one, unless it opens a group of three. A lone point before three digits may be either. */
function readingsOf(digits: string, currency: Mention['currency']): number[] {
  const [, whole = digits, separator, last = ''] = /^(.*)([.,])(\d+)$/.exec(digits) ?? [];
  const grouped = Number(digits.replace(/\D/g, ''));
  const decimal = Number(`${whole.replace(/\D/g, '')}.${last}`);
  if (!separator) return [grouped];
  if (last.length !== 3 || /^0|^\d{4,}$/.test(whole)) return [decimal];
  if (separator === ',') return [whole.includes('.') ? decimal : grouped];
  if (whole.includes('.')) return [grouped];
  if (/\D/.test(whole)) return [decimal];
  return currency?.includes('EUR') ? [grouped] : [decimal, grouped];
}

export function isSameAmount(first: number, second: number): boolean {
  return Math.abs(Math.abs(first) - Math.abs(second)) < 1e-6;
}
