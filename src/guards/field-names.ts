// What a field's name and description say about its value. `amountCents`, `amount_cents` and `AmountCents` are alike.
import { LRUCache } from 'lru-cache';
import { currencyCalled } from './currencies.ts';

const setOf = (words: string): Set<string> => new Set(words.split(/\s+/));

/** Where anybody may have written anything. */
const FREE_TEXT = setOf(`note comment memo remark review feedback message msg body text content subject description
  summary snippet excerpt instruction question answer reply reason bio caption signature html markdown transcript error`);
/** Who or what a write goes to. */
const TARGET = setOf(`id uuid guid ref reference sku account acct iban bic swift wallet card recipient receiver payee
  beneficiary to from cc bcc email mail phone mobile tel address addr street zip zipcode postcode url uri link href
  endpoint webhook host domain path channel destination target user username customer owner assignee sender handle`);
/** `accountNumber` and `addressLine2` are named by the word before. */
const SUFFIX = setOf('number no num name line code');
const MONEY = setOf(`amount total subtotal price cost fee charge balance credit refund refundable payment paid due fare
  sum cent dollar euro pence`);
const COUNT = setOf('count quantity qty');
/** Numbers that measure nothing, as in `lastFour`. */
const LABEL = setOf(
  'number no num code pin version index page date time timestamp at year month day hour minute dob four',
);

function wordsOf(name: string): string[] {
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
  isTarget: boolean;
  /** Its digits name something, as those of an id or a year do. */
  isLabel: boolean;
  isMoney: boolean;
  isCount: boolean;
  unit: Unit;
}

/** A long list asks about the same few names for each of its rows. */
const meanings = new LRUCache<string, Meaning>({
  max: 1000,
  memoMethod(name) {
    const words = wordsOf(name);
    const last = words.at(-1) ?? '';
    const isTarget = isIn(TARGET, SUFFIX.has(last) ? words.at(-2) : last);
    return {
      isFreeText: isIn(FREE_TEXT, last),
      isTarget,
      isLabel: isTarget || LABEL.has(last),
      isMoney: isIn(MONEY, last) || currencyCalled(last) !== undefined,
      isCount: words.some((word) => COUNT.has(word)),
      unit: unitOf(name),
    };
  },
});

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

export function unitOf(name: string, description = ''): Unit {
  const words = wordsOf(name);
  const said = description.replace(RULED_OUT, '');
  const currencies = [...words, ...(said.match(/\p{L}+|\p{Sc}(?! ?\d)/gu) ?? [])].flatMap(
    (word) => currencyCalled(word) ?? [],
  );
  const currency = currencies.length > 0 ? currencies : undefined;
  const isCents = words.some((word) => /^(?:cents?|pence|minor)$/.test(word)) || IN_CENTS.test(said);
  return { size: isCents ? 'cents' : currency && 'whole', currency };
}
