// What a field's name and description say about its value. `amountCents`, `amount_cents` and `AmountCents` are alike.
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
/** Numbers that measure nothing. */
const LABEL = setOf(
  'number no num code pin version index page date time timestamp at year month day hour minute dob four',
);

function wordsOf(name: string): string[] {
  const words = name.slice(-100).match(/\p{Lu}?\p{Ll}+|\p{Lu}+(?!\p{Ll})s?/gu) ?? [];
  return words.map((word) => word.toLowerCase());
}

function isIn(set: Set<string>, word = ''): boolean {
  return set.has(word) || set.has(word.replace(/s$/, '')) || set.has(word.replace(/es$/, ''));
}

export function isFreeText(name: string): boolean {
  return isIn(FREE_TEXT, wordsOf(name).at(-1));
}

export function isTarget(name: string): boolean {
  const words = wordsOf(name.replace(/(ID|URL)s$/, '$1'));
  if (isMoney(name) && !isIn(TARGET, words.at(-1))) return false;
  return isIn(TARGET, words.at(SUFFIX.has(words.at(-1) ?? '') ? -2 : -1));
}

/** Its digits name something, as those of an id or a year do. */
export function isLabel(name: string): boolean {
  return isTarget(name) || LABEL.has(wordsOf(name).at(-1) ?? '');
}

export function isMoney(name: string): boolean {
  const last = wordsOf(name).at(-1) ?? '';
  return isIn(MONEY, last) || currencyCalled(last) !== undefined;
}

export function isCount(name: string): boolean {
  return wordsOf(name).some((word) => COUNT.has(word));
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
