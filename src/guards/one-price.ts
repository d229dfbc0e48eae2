// Whether a reply names one price: a single amount, or a total with the parts that make it up.
import { isSameAmount, type Mention, numbersIn } from './amounts.ts';

const TOTAL = /\b(?:total\w*|altogether|in all|together|sum|(?:comes?|adds? up) to|makes)\b|=/i;
/** It leads to a part's price. In lower case and with no verb, which tells it from a plan that is called Plus. */
const ADDED = /(?:\b(?:plus|includ\w+|of which)|\+) (?:(?!is |costs? |at )[a-z]+ ){0,4}\p{Sc}?\d/u;
const FOR_ONE = /\b(?:each|apiece|per (?!month|year|week))/i;
const CHOICE = /\b(?:or|either|instead|otherwise|options?|alternative\w*)\b/i;
const EACH = /\b(?:each|per|apiece|at|x)\b|[×@]/i;
const DEDUCTED = /\b(?:discount|off|minus|less|voucher|coupon)\b|[-−]\p{Sc}/iu;

const SENTENCE_END = /\n|(?<=[.!?])\s+(?=\p{Lu})/u;
const CLAUSE_END = /[,;]\s|\s(?:and|plus|\+|=)\s|\(|\s(?=(?:minus|less)\s)/i;
/** Every combination of the parts is tried. */
const MOST_PARTS = 12;
const HIGHEST_COUNT = 20;

interface Part {
  /** Negative if it is taken off. */
  value: number;
  /** It is the price of one of several. */
  isEach: boolean;
  /** How many there are, if its clause says so. */
  count?: number;
}

/** Up to here, a number with no currency is more likely to say how many, as in "a table for 2". */
const FEW = 10;

/** `hasPrices`: the agent writes its prices with a currency. It may still leave it off a second one. */
export function mayBePrice(
  { value, isMoney, isLabel, unit, counted = '', seconds }: Mention,
  amount: number,
  hasPrices: boolean,
): boolean {
  if (isMoney) return true;
  if (isLabel || unit) return false;
  if (!hasPrices) return true;
  const isCount = seconds !== undefined || /s$|^\P{Ll}/u.test(counted);
  return !isCount && (value > FEW || !Number.isInteger(value) || (value > 1 && value * 2 >= Math.abs(amount)));
}

/** `reply` has its numbers in digits. `isPrice` tells a price from a count. */
export function isOnlyPrice(amount: number, reply: string, isPrice: (mention: Mention) => boolean): boolean {
  const pricesIn = (text: string): number[] =>
    numbersIn(text).flatMap((mention) => (isPrice(mention) && mention.value !== 0 ? Math.abs(mention.value) : []));
  const othersIn = (text: string): number[] => pricesIn(text).filter((value) => !isSameAmount(value, amount));
  if (othersIn(reply).length === 0) return true;

  // Three options may add up by chance, so the words have to say that this amount is the sum.
  const sentences = reply.split(SENTENCE_END).filter((sentence) => sentence.trim() !== '');
  const namesAmount = (text: string): boolean => pricesIn(text).length > othersIn(text).length;
  const isTotal = (sentence: string, at: number): boolean => {
    const heading = sentences[at - 1] ?? '';
    const isSum =
      TOTAL.test(sentence) || ADDED.test(sentence) || (TOTAL.test(heading) && pricesIn(heading).length === 0);
    const isForOne = (clause: string): boolean => FOR_ONE.test(clause) && othersIn(clause).length === 0;
    return isSum && sentence.split(CLAUSE_END).some((clause) => namesAmount(clause) && !isForOne(clause));
  };
  if (!sentences.some(isTotal) || sentences.some((sentence) => CHOICE.test(sentence) && pricesIn(sentence).length > 0))
    return false;
  const parts = sentences
    .flatMap((sentence) => sentence.split(CLAUSE_END))
    .flatMap((clause) =>
      othersIn(clause).map((value): Part => {
        const signed = DEDUCTED.test(clause) ? -value : value;
        return { value: signed, isEach: EACH.test(clause), count: countsIn(clause)[0] };
      }),
    );
  return parts.length > 0 && parts.length <= MOST_PARTS && makeUp(Math.abs(amount), parts, countsIn(reply));
}

/** Each part must belong to some sum that gives the total. There may be several: what is bought, and how it is paid. */
function makeUp(total: number, parts: Part[], counts: number[]): boolean {
  const unexplained = new Set(parts);
  for (const times of new Set([1, ...counts])) {
    const worth = ({ value, isEach, count = times }: Part): number => (isEach ? value * count : value);
    for (let choice = 1; choice < 2 ** parts.length; choice += 1) {
      const chosen = parts.filter((_, at) => choice & (1 << at));
      const sum = chosen.reduce((sofar, part) => sofar + worth(part), 0);
      if (sum > 0 && isSameAmount(sum, total)) for (const part of chosen) unexplained.delete(part);
    }
  }
  return unexplained.size === 0;
}

function countsIn(text: string): number[] {
  const counts = numbersIn(text).flatMap(({ value, isMoney }) => (isMoney ? [] : value));
  return counts.filter((count) => Number.isInteger(count) && count > 1 && count <= HIGHEST_COUNT);
}
