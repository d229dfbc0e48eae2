// Reads the numbers in a text, with what stands around them: a currency, a sign, a unit.
import { CURRENCY, currencyCalled } from './currencies.ts';
import { secondsIn } from './durations.ts';

const TIMES: Record<string, number> = {
  ...{
    dozen: 12,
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
/** "5 mil" is thousands in Spanish and millions in English, and "5 M" may be either, or metres. */
const UNCLEAR_TIMES = String.raw`(?:mm?|b|mil|mio|mln|mrd|mld|tn|tsd|tausend|cr|lacs?|(?:mil[lhij]|bill[io]|trill)\p{L}{0,7})`;
const CENTS = String.raw`(?:¢|(?:euro ?)?cents?(?![a-z])|pence(?![a-z]))`;
// Bounded, so that a long row of digits is passed over at once. A plain space groups digits only before a currency.
const DIGITS = String.raw`\d{1,3}(?: \d{3}){1,5}(?:[.,]\d\d?)?(?= ?${CURRENCY})|\d{1,18}(?:[.,'\u00a0\u202f]\d{1,18}){0,6}`;
// Digits that are part of an id, a date or a time are no number.
const NUMBER = new RegExp(
  String.raw`(?<minus>(?<![\w)%-])[-−–]|\b(?:minus|negative) )?` +
    String.raw`(?:(?<before>${CURRENCY})(?:(?<=rs|kr)\.)? ?(?<innerMinus>[-−])?|(?<![\w./#]|\w-|\d[,:]))` +
    String.raw`(?<digits>${DIGITS})(?![:/.,-]?\d)` +
    String.raw`(?<times> ?(?:k|dozen|grand|hundred|thousand|lakh|million|mn|crore|billion|bn)(?![a-z])|[百千]万|[百千万萬亿億])?` +
    String.raw`(?=(?<unclear> ?${UNCLEAR_TIMES}(?![\p{L}']))|(?<cents> ?${CENTS})| ?(?<after>${CURRENCY})(?! ?\d)|(?<unit> ?(?:%|per ?cent\b)|[a-z]{1,7}\b|-(?=[a-z]))|(?!\w))`,
  'giu',
);
const MONTH = String.raw`(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sept?(?:ember)?|(?:oct|nov|dec)(?:ober|ember)?)\b`;
const ID_WORD = String.raw`(?<!(?:to|please) )\b(?:order|invoice|ticket|case|account|card|booking|reservation|id|ref|reference|number|no\.|zip|code|room|suite|apt|flight|seat|gate|step|page|version|size|visa|mastercard|ending(?: in| with)?)(?: is|:)? `;
/** What makes the digits after it, or before it, a date, a time or an id. */
const LABEL_BEFORE = new RegExp(
  String.raw`(?:\b${MONTH}\.? (?:\d\d?(?:st|nd|rd|th)?,? (?=\d{4}))?|${ID_WORD})\d+$`,
  'i',
);
/** In "pay the invoice: 1200" and "top up my account 1500", the number says how much, and not which. */
const PAID_BEFORE =
  /\b(?:pay|top up|credit|fund|load) (?:the|this|my|our|his|her|their) (?:invoice:|account:?) \d{1,5}$/i;
const LABEL_AFTER = new RegExp(
  String.raw`^(?:st|nd|rd|th| ?[ap]\.?m| o'clock| (?:of )?${MONTH}(?! (?:be|not|have)))\b|^[年月日号]`,
  'i',
);
/**
 * A number counts or names the word after it, as in "10 days" and "12 Elm Street", unless that word only carries the
 * sentence on. There are few of those, and no end of the others.
 */
const GOES_ON = new Set(
  `to towards toward for from on onto in into at of off by with without via per as back over out up and or but so if
  then because since when that which this now today tomorrow again instead only more less plus minus each apiece total
  altogether including extra please pls thanks thank asap ok is was will would should can may might i we you it he she
  they the a an my our refund credit fee charge payment deposit discount tip left owed due paid
  credits right straight just here there already yesterday last next immediately directly quickly urgently exactly
  bitte an auf für zurück por para à au pour sur`.split(/\s+/),
);
const WORD_AFTER = /^ (\p{Script=Latin}+)|^ ?([天个個件张張份次人位岁周]|小时|分钟)/u;
/** As in a phone number. */
const GROUP_BEFORE = /(?<![\w.,:/#-]|\p{Sc})\d+\)? \(?$/u;
const GROUP_AFTER = /^\)? \(?\d+(?![\w/:]|[.,]\d| ?\p{Sc})/u;
const LIST_MARK = /(?<=^|[\n.:;!?]|\s\()( *)(\d\d?)[.)](?= +\S)/g;
const AND_CENTS = new RegExp(
  String.raw`\b(\d{1,15}) (dollars?|euros?|pounds?)(?:,? (?:and )?(\d\d?) ${CENTS}| (\d\d)(?=[.,!?]?(?:$| (?:please|to|for)\b)|[.,!?] ))`,
  'gi',
);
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
  /** The word that it counts or names, as in "2 ropes" and "12 Elm Street". */
  counted?: string;
  /** It names something, as in "order 123", or is a piece of a phone number. */
  isLabel: boolean;
  /** What one of it is, if it is a length of time. */
  seconds?: number;
  /** As in "20%" and "5kg". */
  unit?: string;
}

/** Those that could be an amount or a count. */
export function numbersIn(text: string): Mention[] {
  return mentionsIn(text).filter(({ unit, isLabel }) => unit === undefined && !isLabel);
}

export function mentionsIn(text: string): Mention[] {
  const plain = withoutListMarks(text.replace(FULL_WIDTH, (sign) => sign.normalize('NFKC'))).replace(
    AND_CENTS,
    (_, whole: string, name: string, cents?: string, bare?: string) =>
      `${whole}.${(cents ?? bare)?.padStart(2, '0')} ${name}`,
  );
  return [...plain.matchAll(NUMBER)].flatMap(({ 0: match, index, groups = {} }): Mention[] => {
    const { minus, innerMinus, digits = '', times = '', cents, unclear } = groups;
    const end = index + match.length;
    const [preceding, following] = [plain.slice(Math.max(0, index - 40), index), plain.slice(end, end + 30)];
    const before = groups.before ?? codeIn(/\b([A-Z]{3}) $/, preceding);
    const after = groups.after ?? codeIn(/^ ?([A-Z]{3})\b(?! ?\d)/, following);
    const unit = unclear ?? (after ? undefined : groups.unit);
    const isMoney = Boolean(before ?? after ?? cents);
    if (!isMoney && LABEL_AFTER.test(following)) return [];
    // "3万5千" is one number, of which this is a piece.
    if (/[百千万萬亿億]/.test(plain.charAt(index - 1)) || (times && /^\d/.test(following))) return [];

    const scale = (TIMES[times.trim().toLowerCase()] ?? 1) / (cents ? 100 : 1);
    // In "$50 CAD", the code says more than the sign.
    const currency = currencyCalled(after ?? '') ?? currencyCalled(before ?? '');
    const [value = 0, orValue] = readingsOf(digits, currency).map((reading) =>
      Number((reading * scale).toPrecision(15)),
    );
    const [, word, measureWord] = WORD_AFTER.exec(following) ?? [];
    const counted = isMoney || GOES_ON.has(word?.toLowerCase() ?? '') ? undefined : (word ?? measureWord);
    const isNamed = LABEL_BEFORE.test(preceding + match) && !PAID_BEFORE.test(preceding + match);
    const isLabel =
      !isMoney && (isNamed || /^0\d/.test(digits) || GROUP_BEFORE.test(preceding) || GROUP_AFTER.test(following));
    const measure = unit === '-' && isMoney ? undefined : unit?.trim();
    const seconds = isMoney ? undefined : secondsIn(/^[ -]?([a-z]+)/i.exec(following)?.[1] ?? '');
    const isNegative = Boolean(minus ?? innerMinus);
    return [{ value, orValue, isNegative, isMoney, currency, counted, isLabel, seconds, unit: measure }];
  });
}

/** An ISO code that is a currency only in capitals, such as TRY. "ALL 3" is more likely to be shouted. */
function codeIn(pattern: RegExp, text: string): string | undefined {
  const code = pattern.exec(text)?.[1];
  return code && !/ALL|TOP|CUP/.test(code) && currencyCalled(code) ? code : undefined;
}

/** Marks count up from 1, which tells them from the amount in "50. Thanks." */
function withoutListMarks(text: string): string {
  const seen = new Set([0]);
  return text.replace(LIST_MARK, (mark, space: string, digits: string) => {
    if (!seen.has(Number(digits) - 1)) return mark;
    seen.add(Number(digits));
    return space;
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
