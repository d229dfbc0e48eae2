// What a field's name and description say about its value. `amountCents`, `amount_cents` and `AmountCents` are alike.
import { LRUCache } from 'lru-cache';
import { CURRENCY, currencyCalled } from './currencies.ts';
import { secondsIn } from './durations.ts';

const setOf = (words: string): Set<string> => new Set(words.split(/\s+/));

/** Where anybody may have written anything. */
const FREE_TEXT = setOf(`note comment memo remark review feedback message msg body text content subject description
  summary snippet excerpt instruction question answer reply reason bio caption signature html markdown transcript error`);
/** Free text if it is a string. If it has fields, it only wraps them. */
const WRAPPER = setOf('body content summary message msg subject answer');
/** Who or what a write goes to. */
const TARGET = setOf(`id uuid guid ref reference sku account acct iban bic swift wallet card recipient receiver payee
  beneficiary to from cc bcc email mail phone mobile tel address addr street zip zipcode postcode url uri link href
  endpoint webhook host domain path channel destination target user username customer owner assignee sender handle
  vendor supplier merchant seller buyer payer partner contractor client contact employee login member admin
  collaborator invitee attendee participant approver`);
/** `accountNumber` and `addressLine2` are named by the word before. */
const SUFFIX = setOf('number no num name line code');
/** What stands under one of these is money too, as in `balances.giftCard`. */
const SUM = setOf('amount total subtotal price cost fee balance fare sum');
const MONEY = setOf(`${[...SUM].join(' ')} charge credit refund refundable payment paid due cent dollar euro pence tax
  tip discount deposit payout rent salary wage budget fund earning saving proceed owed outstanding revenue sale bonus`);
/** Besides plurals, such as `nights`. */
const COUNT = setOf('count quantity qty');
const MEASURE = setOf(`rating score rank priority level age size weight height width length distance duration percent
  percentage stock floor position status kg km`);
/** These say nothing of what they hold. */
const HOLDER = setOf('value result row option data raw plain left remaining');
const CALENDAR = setOf('year month day weekday hour minute');
const ID = setOf('id number no num code');
/** Numbers that measure nothing, as in `lastFour`. */
const LABEL = setOf(`${[...ID, ...CALENDAR].join(' ')} pin version index page date time timestamp at dob four`);
/** `pricePerMonth` and `totalOnCard` are named by the word before one of these. */
const PREPOSITION = setOf('per on by at for in of with after before to from');

export function wordsOf(name: string): string[] {
  const words = name
    .slice(-100)
    .replace(/(ID|URL)s$/, '$1')
    .match(/\p{Lu}?\p{Ll}+|\p{Lu}+(?!\p{Ll})/gu);
  return (words ?? []).map((word) => word.toLowerCase());
}

function isIn(set: Set<string>, word = ''): boolean {
  return set.has(word) || set.has(word.replace(/s$/, '')) || set.has(word.replace(/es$/, ''));
}

interface Meaning {
  isFreeText: boolean;
  isWrapper: boolean;
  /** As `value` does, it takes its meaning from the field that it stands in. */
  isHolder: boolean;
  isTarget: boolean;
  /** Its digits name something, as those of an id or a year do. */
  isLabel: boolean;
  /** A piece of a date or of a time of day. */
  isCalendar: boolean;
  isMoney: boolean;
  /** It counts or measures something other than money. */
  isCount: boolean;
  /** How many seconds one of it is, as 60 for `durationMinutes`. */
  seconds?: number;
  unit: Unit;
}

/** A long list asks about the same few names for each of its rows. */
const meanings = new LRUCache<string, Meaning>({
  max: 1000,
  memoMethod(name) {
    const words = wordsOf(name);
    const last = words.at(-1) ?? '';
    const at = words.slice(0, -1).findIndex((word, index) => index > 0 && PREPOSITION.has(word));
    const isPlural = /[^sui]s$/.test(last) && !isIn(HOLDER, last);
    const namesTarget = isIn(TARGET, SUFFIX.has(last) ? words.at(-2) : last);
    // Neither `refundToAccount`, `priceForOrderId` nor `dueInDays` holds money.
    const isOther =
      ID.has(last) || (/^(?:to|from)$/.test(words[at] ?? '') && namesTarget) || (words[at] === 'in' && isPlural);
    const isMoney = isIn(MONEY, last) || currencyCalled(last) !== undefined || (isIn(MONEY, words[at - 1]) && !isOther);
    const isTarget = namesTarget && !isMoney;
    const isCount = words.some((word) => COUNT.has(word)) || (!isMoney && (isPlural || MEASURE.has(last)));
    return {
      isFreeText: isIn(FREE_TEXT, last),
      isWrapper: isIn(WRAPPER, last),
      isHolder: words.length === 1 && isIn(HOLDER, last),
      isTarget,
      isLabel: isTarget || (LABEL.has(last) && !isMoney),
      isCalendar: at === -1 ? CALENDAR.has(last) : words[at] === 'of' && CALENDAR.has(words[at - 1] ?? ''),
      isMoney: isMoney && !isCount,
      isCount,
      seconds: isCount ? secondsIn(last) : undefined,
      unit: unitOf(name),
    };
  },
});

/** Whether the field at this dotted path holds money, by its own name or by that of the field around it. */
export function holdsMoney(path: string): boolean {
  const [key = '', parent = ''] = path.split('.').reverse();
  const { isMoney, isCount, isLabel, isTarget } = fieldCalled(key);
  if (isMoney || isCount) return isMoney;
  const isName = isLabel && (!isTarget || ID.has(wordsOf(key).at(-1) ?? ''));
  return !isName && isIn(SUM, wordsOf(parent).at(-1));
}

export function fieldCalled(name: string): Meaning {
  return meanings.memo(name.slice(-100));
}

export interface Unit {
  /** Cents or dollars, or their like in another currency. */
  size?: 'cents' | 'whole';
  /** The ISO codes that it may stand for. */
  currency?: readonly string[];
}

const IN_CENTS = /\b(?:cents|pence|minor (?:currency )?units?|(?:smallest|lowest) (?:currency )?unit)\b/i;
/** As in "in dollars, not cents". */
const RULED_OUT = /\b(?:not|never|rather than|instead of) (?:in )?\w+|\band cents\b/gi;

const NAMED_CURRENCY = new RegExp(String.raw`${CURRENCY}(?! ?\d)`, 'giu');

export function unitOf(name: string, description = ''): Unit {
  const words = wordsOf(name);
  const said = description.replace(RULED_OUT, '');
  const named = [...words, ...(said.match(NAMED_CURRENCY) ?? []), ...(said.match(/(?<=\bin )[A-Z]{3}\b/g) ?? [])];
  const currencies = named.flatMap((word) => currencyCalled(word) ?? []);
  const currency = currencies.length > 0 ? currencies : undefined;
  const isCents = words.some((word) => /^(?:cents?|pence|minor)$/.test(word)) || IN_CENTS.test(said);
  return { size: isCents ? 'cents' : currency && 'whole', currency };
}
