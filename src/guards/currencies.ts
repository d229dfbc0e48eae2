const DOLLARS = ['USD', 'CAD', 'AUD', 'NZD', 'SGD', 'HKD', 'MXN'];

/** Signs and words, each with the ISO codes that it may stand for. */
const SPELLINGS: [spellings: string, codes: string[]][] = [
  ['$ dollar dollars buck bucks', DOLLARS],
  ['us$ 美元', ['USD']],
  ['c$ ca$', ['CAD']],
  ['a$ au$', ['AUD']],
  ['r$', ['BRL']],
  ['€ euro euros 欧元', ['EUR']],
  ['£ pound pounds quid', ['GBP']],
  ['franc francs', ['CHF']],
  ['¥', ['JPY', 'CNY']],
  ['円 yen 日元', ['JPY']],
  ['元 块 yuan rmb', ['CNY']],
  ['₹ rs rupee rupees', ['INR']],
  ['₩', ['KRW']],
];
const CODES = new Set([...SPELLINGS.flatMap(([, codes]) => codes), 'SEK', 'NOK', 'DKK', 'PLN']);

const BY_SPELLING = new Map<string, string[]>([
  ...SPELLINGS.flatMap(([spellings, codes]) => spellings.split(' ').map((spelling) => [spelling, codes] as const)),
  ...[...CODES].map((code): [string, string[]] => [code.toLowerCase(), [code]]),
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
  .join('|')}|\\p{Sc})`;

export function currencyCalled(spelling: string): readonly string[] | undefined {
  return BY_SPELLING.get(spelling.toLowerCase());
}

/** Two amounts are in different currencies only if both say which they are in. */
export function mayBeSameCurrency(first?: readonly string[], second?: readonly string[]): boolean {
  return !first || !second || first.some((code) => second.includes(code));
}
