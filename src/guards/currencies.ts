const DOLLARS = ['USD', 'CAD', 'AUD', 'NZD', 'SGD', 'HKD', 'TWD', 'MXN'];
const PESOS = ['MXN', 'ARS', 'CLP', 'COP', 'PHP'];
const dollarsOf = (...places: string[]): string => places.map((place) => `${place} dollar,${place} dollars`).join();

/** Signs and words, each with the ISO codes that it may stand for. */
const SPELLINGS: [spellings: string, codes: string[]][] = [
  ['$,dollar,dollars,buck,bucks', [...DOLLARS, 'ARS', 'CLP', 'COP']],
  [`us$,美元,${dollarsOf('us', 'american')}`, ['USD']],
  [`c$,ca$,${dollarsOf('canadian')}`, ['CAD']],
  [`a$,au$,${dollarsOf('australian')}`, ['AUD']],
  [`nz$,${dollarsOf('new zealand')}`, ['NZD']],
  [`s$,sg$,${dollarsOf('singapore')}`, ['SGD']],
  [`hk$,港元,${dollarsOf('hong kong')}`, ['HKD']],
  [`nt$,${dollarsOf('taiwan')}`, ['TWD']],
  ['mx$', ['MXN']],
  ['pesos', PESOS],
  ['r$,reais', ['BRL']],
  ['€,euro,euros,欧元', ['EUR']],
  ['£,pound,pounds,quid', ['GBP']],
  ['franc,francs', ['CHF']],
  ['kr,krona,kronor,krone,kroner', ['SEK', 'NOK', 'DKK', 'ISK']],
  ['zł,zloty', ['PLN']],
  ['kč', ['CZK']],
  ['₺,lira', ['TRY']],
  ['¥', ['JPY', 'CNY']],
  ['円,yen,日元', ['JPY']],
  ['元,块,yuan,rmb', ['CNY']],
  ['₹,rs,rupee,rupees', ['INR']],
  ['₩', ['KRW']],
  ['₽', ['RUB']],
  ['₪', ['ILS']],
];
const ISO_CODES = new Set(Intl.supportedValuesOf('currency'));
/** Those that are known in lower case too. The rest may be words, as "try" and "all" are. */
const PLAIN_CODES = [...DOLLARS, ...'BRL EUR GBP CHF SEK NOK DKK PLN CZK JPY CNY INR KRW'.split(' ')];

const BY_SPELLING = new Map<string, string[]>([
  ...SPELLINGS.flatMap(([spellings, codes]) => spellings.split(',').map((spelling) => [spelling, codes] as const)),
  ...PLAIN_CODES.map((code): [string, string[]] => [code.toLowerCase(), [code]]),
]);

/** The source of a pattern, for the flags `iu`. */
export const CURRENCY = `(?:${[...BY_SPELLING.keys()]
  .sort((a, b) => b.length - a.length)
  .map((spelling) =>
    spelling
      .replace('$', '\\$')
      .replace(/^[a-z]/, '(?<![a-z])$&')
      .replace(/[a-z]$/, '$&(?![a-z])'),
  )
  .join('|')}|(?<![a-z])[a-z]{1,3}\\$|\\p{Sc})`;

/** A sign that is not known stands for a currency of its own, and so for no other. */
export function currencyCalled(spelling: string): readonly string[] | undefined {
  const isOwnName = ISO_CODES.has(spelling) || /^[a-z]{0,3}\p{Sc}$/iu.test(spelling);
  return BY_SPELLING.get(spelling.toLowerCase()) ?? (isOwnName ? [spelling] : undefined);
}

/** What a record says that its amounts are in. */
export function currencyOf(record: Record<string, unknown>): readonly string[] | undefined {
  const named = record.currency ?? record.currencyCode ?? record.currency_code ?? record.Currency;
  return typeof named === 'string' ? currencyCalled(named.trim().toUpperCase()) : undefined;
}

/** Two amounts are in different currencies only if both say which they are in. */
export function mayBeSameCurrency(first?: readonly string[], second?: readonly string[]): boolean {
  return !first || !second || first.some((code) => second.includes(code));
}
