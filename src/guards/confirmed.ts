import type { Evidence } from '../define/context.ts';
import { leavesOf, valuesAt } from '../values/field-path.ts';
import { isSameAmount, type Mention, numbersIn } from './amounts.ts';
import { naming } from './names.ts';
import { isOnlyPrice } from './one-price.ts';
import { type Consequence, checksOf, judged, type ReadyMadeGuard, resultOf } from './ready-made.ts';
import { asksToGoOn, readAnswer } from './yes.ts';

export interface ConfirmedOptions extends Consequence {
  /** The field that holds the amount. If the path passes through a list, its amounts are added up. */
  amount: string;
  /** What one unit in text is worth in the field: 100 if people write dollars and the field holds cents. Default 1. */
  scale?: number;
  /** Whether the user's answer is a yes. The default takes only a message that is plain English assent as a whole. */
  isYes?: (answer: string) => boolean;
}

/** The user must have said yes to this amount as the one price. Default: review, since words are only matched. */
export function confirmed(options: ConfirmedOptions): ReadyMadeGuard {
  const checks = checksOf('confirmed', options, ['amount', 'scale', 'isYes']);
  const { amount: field, scale = 1, otherwise = 'review', isYes } = options;
  checks.optionalFunctions({ isYes });
  if (!(scale > 0)) checks.fail('scale must be a number above 0.');

  function problemWith(amount: number, evidence: readonly Evidence[]): string | undefined {
    const lines = evidence.filter(({ kind }) => kind === 'reply' || kind === 'user');
    const mentions = lines.map((line) => (line.kind === 'reply' ? numbersIn(textOf(line)) : []));
    // Where prices carry a currency, "which of your 2 cards?" is no quote.
    const hasPrices = mentions.flat().some(({ isMoney }) => isMoney);
    const isPrice = ({ isMoney }: Mention): boolean => isMoney || !hasPrices;
    const at = mentions.findLastIndex((found) => found.some(isPrice));
    const quote = lines[at];
    if (!quote) return `The user was never told the amount of ${amount}.`;

    const quoted = [...new Set(mentions[at]?.filter(isPrice).map(({ value }) => value))];
    const listed = quoted.slice(0, 10).join(', ');
    if (!quoted.some((value) => isSameAmount(value, amount))) {
      return `The amount is ${amount}, and the user was quoted ${listed}.`;
    }
    if (mentions[at]?.some((mention) => isPrice(mention) && mention.orValue !== undefined)) {
      return 'The user was quoted a number whose point may be a decimal one or may group thousands.';
    }
    if (!isOnlyPrice(amount, textOf(quote), isPrice)) {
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
    const total = valuesAt(judged(call, options), field).reduce((sum: number, value) => sum + Number(value), 0);
    return total === 0 || resultOf(problemWith(total / scale, call.evidence), otherwise);
  });
}

function textOf({ value }: Evidence): string {
  return [...leavesOf(value)].map(([leaf]) => leaf).join('\n');
}
