import type { Evidence } from '../define/context.ts';
import { leavesOf, valuesAt } from '../values/field-path.ts';
import { isSameAmount, type Mention, mentionsIn } from './amounts.ts';
import { argumentsIn } from './arguments.ts';
import { mayBeSameCurrency } from './currencies.ts';
import type { Unit } from './field-names.ts';
import { numberOf } from './figures.ts';
import { naming } from './names.ts';
import { inDigits } from './number-words.ts';
import { isOnlyPrice, mayBePrice } from './one-price.ts';
import { type Consequence, checksOf, judged, type ReadyMadeGuard, resultOf, schemaOf } from './ready-made.ts';
import { asksToGoOn, readAnswer } from './yes.ts';

export interface ConfirmedOptions extends Consequence {
  /** The field that holds the amount. If the path passes through a list, the amounts are added up. */
  amount: string;
  /**
   * What an amount in text is multiplied by to match the field. Default: 100 if the field's name or description says
   * cents, or else 1.
   */
  scale?: number;
  /** Decides whether the user's answer is a yes. By default, the whole message must be plain agreement in English. */
  isYes?: (answer: string) => boolean;
}

/** What says that an amount goes the other way, as a minus sign does. */
const PAID_BACK = /\b(?:refund\w*|credited|reimburs\w*|back)\b/i;

/**
 * A guard that requires the user to have agreed to this amount as the only price. It only matches words, so by default
 * a failure goes to review.
 */
export function confirmed(options: ConfirmedOptions): ReadyMadeGuard {
  const checks = checksOf('confirmed', options, ['amount', 'scale', 'isYes']);
  const { amount: field, scale, otherwise = 'review', isYes } = options;
  checks.optionalFunctions({ isYes });
  if (!((scale ?? 1) > 0)) checks.fail('scale must be a number above 0.');

  function problemWith(amount: number, units: Unit[], evidence: readonly Evidence[]): string | undefined {
    const lines = evidence.filter(({ kind }) => kind === 'reply' || kind === 'user');
    const texts = lines.map((line) => (line.kind === 'reply' ? inDigits(textOf(line)) : ''));
    const mentions = texts.map(mentionsIn);
    const hasPrices = mentions.flat().some(({ isMoney }) => isMoney);
    const isPrice = (mention: Mention): boolean => mayBePrice(mention, amount, hasPrices);
    const at = mentions.findLastIndex((found) => found.some(isPrice));
    const quote = texts[at];
    if (!quote) return `The user was never told the amount of ${amount}.`;

    const prices = mentions[at]?.filter(isPrice) ?? [];
    const listed = [...new Set(prices.map(({ value }) => value))].slice(0, 10).join(', ');
    const same = prices.filter(({ value, isMoney }) => isSameAmount(value, amount) && isMoney === hasPrices);
    if (same.length === 0) return `The amount is ${amount}, and the user was quoted ${listed}.`;
    if (prices.some(({ orValue, unit }) => orValue !== undefined || unit !== undefined)) {
      return 'The user was quoted a number that can be read in more than one way.';
    }
    if (
      prices.some(({ currency }) => [...units, ...same].some((other) => !mayBeSameCurrency(currency, other.currency)))
    ) {
      return `The amount is ${amount}, and the user was quoted a price in another currency.`;
    }
    if (!same.some(({ isNegative }) => (amount < 0 ? isNegative || PAID_BACK.test(quote) : !isNegative))) {
      return `The amount is ${amount}, and the user was quoted ${-amount}.`;
    }
    if (!isOnlyPrice(amount, quote, isPrice)) {
      return `The user was quoted ${listed} at once, so a yes does not say that they agree to ${amount}.`;
    }
    return hasAgreed(amount, lines.slice(at)) ? undefined : `The user has not said yes to the amount of ${amount}.`;
  }

  /** `lines` start with the quote. All that the user has said since must be known, or it may take the yes back. */
  function hasAgreed(amount: number, lines: Evidence[]): boolean {
    const replies: string[] = [];
    let agreed = false;
    for (const line of lines) {
      const text = textOf(line);
      if (line.kind === 'reply') {
        replies.push(text);
        continue;
      }
      const answer = readAnswer(text, { text: replies.join('\n'), amount });
      if (isYes ? isYes(text) : answer === 'yes') {
        // It may answer another question, such as "Shall I cancel instead?"
        if (replies.length > 1 && !asksToGoOn(replies.at(-1) ?? '')) return false;
        agreed = true;
      } else if (answer === 'unknown') return false;
    }
    return agreed;
  }

  return naming<ReadyMadeGuard>({ fields: [field] }, async (call) => {
    const input = judged(call, options);
    const given = argumentsIn(input, schemaOf(call)).filter(({ path }) => path === field);
    const units = given.map(({ unit }) => unit);
    const amounts = valuesAt(input, field).map((value) =>
      Number(typeof value === 'string' ? numberOf({ value }) : value),
    );
    if (amounts.every((amount) => amount === 0)) return true;
    const total = amounts.reduce((sum, amount) => sum + amount, 0) / (scale ?? (units[0]?.size === 'cents' ? 100 : 1));
    return resultOf(problemWith(total, units, call.evidence), otherwise);
  });
}

function textOf({ value }: Evidence): string {
  return [...leavesOf(value)].map(([leaf]) => leaf).join('\n');
}
