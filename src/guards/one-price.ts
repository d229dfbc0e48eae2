// Whether a reply names one price: a single amount, or a total with the parts that make it up.
import { isSameAmount, type Mention, numbersIn } from './amounts.ts';

const TOTAL =
  /\b(?:total\w*|altogether|in all|together|sum|(?:comes?|adds? up) to|makes|plus|incl\w*|of which)\b|[=+]/i;
const CHOICE = /\b(?:or|either|instead|otherwise|options?|alternative\w*)\b/i;
const EACH = /\b(?:each|per|apiece|at|x)\b|[×@]/i;
const DEDUCTED = /\b(?:discount|off|minus|less|voucher|coupon)\b|[-−]\p{Sc}/iu;
const COUNTS = ['two', 'three', 'four', 'five', 'six', 'seven', 'eight', 'nine', 'ten'];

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

/** `isPrice` tells a price from a count. */
export function isOnlyPrice(amount: number, reply: string, isPrice: (mention: Mention) => boolean): boolean {
  const pricesIn = (text: string): number[] =>
    numbersIn(text).flatMap((mention) => (isPrice(mention) && mention.value !== 0 ? Math.abs(mention.value) : []));
  const othersIn = (text: string): number[] => pricesIn(text).filter((value) => !isSameAmount(value, amount));
  if (othersIn(reply).length === 0) return true;

  // Three options may add up by chance, so the words have to say that it is a sum.
  const sentences = reply.split(SENTENCE_END);
  if (!TOTAL.test(reply) || sentences.some((sentence) => CHOICE.test(sentence) && pricesIn(sentence).length > 0))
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
  const inDigits = numbersIn(text).flatMap(({ value, isMoney }) => (isMoney ? [] : value));
  const inWords = text
    .toLowerCase()
    .split(/\W+/)
    .map((word) => COUNTS.indexOf(word) + 2);
  return [...inDigits, ...inWords].filter((count) => Number.isInteger(count) && count > 1 && count <= HIGHEST_COUNT);
}
