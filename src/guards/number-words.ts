// Numbers in English words and in Chinese characters, rewritten as digits so that one reader serves for all.
import { TIME_UNIT } from './durations.ts';

const SMALL = `zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
  seventeen eighteen nineteen`.split(/\s+/);
const TENS = 'twenty thirty forty fifty sixty seventy eighty ninety'.split(' ');
const VALUES = new Map<string, number>([
  ...SMALL.map((word, value) => [word, value] as const),
  ...TENS.map((word, index) => [word, 20 + 10 * index] as const),
  ...Object.entries({ dozen: 12, hundred: 100, thousand: 1e3, grand: 1e3, million: 1e6, billion: 1e9 }),
]);

const BELOW_100 = `(?:(?:${TENS.join('|')})(?:[ -](?:${SMALL.slice(1, 10).join('|')}))?|${SMALL.join('|')})\\b`;
const BELOW_1000 = `(?:(?:${BELOW_100}|a)[ -](?:hundred\\b(?:(?: and)? ${BELOW_100})?|dozen\\b)|${BELOW_100})`;
const LARGE = `(?:${BELOW_1000}|a) (?:thousand|grand(?! total)|million|billion)\\b`;
const ENGLISH = new RegExp(`\\b(?:${LARGE}(?:,? ${LARGE}){0,2}(?:,?(?: and)? ${BELOW_1000})?|${BELOW_1000})`, 'gi');
/** "Nineteen ninety-nine" may be 19.99 or 1999. */
const IN_A_ROW = new RegExp(`${ENGLISH.source}(?: ${ENGLISH.source})*`, 'gi');
const TWO = /\b(?:both|twice|a (?:pair|couple)(?: of)?)\b/gi;

const WHOLE = `(?:hundred|thousand|grand|million|billion|dozen|dollar|euro|${TIME_UNIT})\\b`;
const DIGIT = `(?:${SMALL.slice(0, 10).join('|')})\\b`;
const DECIMALS = new RegExp(`\\bpoint((?: ${DIGIT}){1,6})`, 'gi');
const FRACTION = new RegExp(
  `\\b(?:(a|one|two|three)[ -])?(half|quarter|third|fifth|tenth)s? (?:of )?an? (?=${WHOLE})`,
  'gi',
);
const SHARES: Record<string, number> = { half: 2, quarter: 4, third: 3, fifth: 5, tenth: 10 };
const ONE_AND_A_HALF = new RegExp(`\\b(?:an?|one) (${WHOLE}) and a half\\b`, 'gi');
const ONE_UNIT = new RegExp(`\\ban? (?=${TIME_UNIT}\\b)`, 'gi');
/** In place of a number that has no one reading. */
const UNCLEAR = 'some';

const HAN_DIGITS = '零一二三四五六七八九';
const HAN_POWERS: Record<string, number> = { 十: 10, 百: 100, 千: 1000 };
/** Only before a currency or a measure word, since these characters are also parts of ordinary words. */
const CHINESE =
  /(?<![\d.])[一二两三四五六七八九十][零一二两三四五六七八九十百千万]{0,14}(?=[美欧日]?[元円块个件张份])/g;

export function inDigits(text: string): string {
  return text
    .replace(DECIMALS, (_, digits: string) => `point ${digits.trim().split(' ').map(englishValue).join('')}`)
    .replace(ONE_AND_A_HALF, '1.5 $1')
    .replace(
      FRACTION,
      (_, count = 'a', share: string) => `${(englishValue(count) || 1) / (SHARES[share.toLowerCase()] ?? 1)} `,
    )
    .replace(ONE_UNIT, '1 ')
    .replace(IN_A_ROW, (words) => (words.match(ENGLISH)?.length === 1 ? String(englishValue(words)) : UNCLEAR))
    .replace(/\b(\d{1,15}) point (?=\d)/gi, '$1.')
    .replace(/\b(\d{1,15}) and (?:a|1) (half|quarter)\b/gi, (_, whole: string, share: string) =>
      // The half in "two million and a half" is not half of one.
      whole.endsWith('00') ? UNCLEAR : String(Number(whole) + 1 / (SHARES[share.toLowerCase()] ?? 1)),
    )
    .replace(/\bpoint (\d{1,6})(?= (?:million|billion|dollars?|euros?)\b)/gi, '0.$1')
    .replace(TWO, '2 things')
    .replace(CHINESE, (signs) => String(chineseValue(signs)));
}

function englishValue(words: string): number {
  let [total, group] = [0, 0];
  for (const word of words.toLowerCase().split(/[ ,-]+/)) {
    const value = VALUES.get(word) ?? 0;
    if (value >= 1000) [total, group] = [total + (group || 1) * value, 0];
    else group = word === 'hundred' || word === 'dozen' ? (group || 1) * value : group + value;
  }
  return total + group;
}

function chineseValue(signs: string): number {
  let [total, digit, place] = [0, 0, 1];
  for (const sign of signs.replaceAll('两', '二')) {
    const power = HAN_POWERS[sign];
    if (sign === '万') [total, digit, place] = [(total + digit) * 1e4, 0, 1000];
    else if (power) [total, digit, place] = [total + (digit || 1) * power, 0, power / 10];
    else if (sign === '零') place = 1;
    else digit = HAN_DIGITS.indexOf(sign);
  }
  // A last digit takes the next place down: 三百五 is 350, and 三百零五 is 305.
  return total + digit * place;
}
