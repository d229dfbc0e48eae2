// The dollar amounts in a message, each with what the words around it say it is.

export interface Figure {
  dollars: number;
  /** `aside` is no price of these flights: a balance, a fee for bags, an old fare. */
  kind: 'difference' | 'total' | 'fare' | 'aside';
  /** Whether its sentence says whom it is for. */
  covers?: 'each' | 'all';
}

const AMOUNT = /(?:\$|\bUSD)\s?(\d[\d,]*(?:\.\d+)?)|\b(\d[\d,]*(?:\.\d+)?)\s?(?:USD|dollars)\b/gi;
const SENTENCE_END = /\n|(?<=[.!?])\s/;

const FEE = /\bbag|luggage|insur/i;
const FLIGHTS = /upgrad|flight|fare|includ|\bwith(out)?\b/i;
const ASIDE = /balance|budget|cancel|(?:card|certificate)\S* (?:\S+ )?(?:has|holds)/i;
const OLD = /\bpaid\b|\b(?:original|current|previous|old)\w* (?:\w+ ){0,2}(?:fare|price|cost|total|payment)/i;
const DIFFERENCE = /differen|additional|extra/i;
const EACH =
  /\b(?:each|apiece|per (?:passenger|person|travell?er|ticket|seat))\b|\/\s?(?:pax|passenger|person)|[×x] ?\d/i;
const ALL = /\btotal|\bfor (?:both|all|everyone|the \w+)(?: \w+)? (?:passengers|travell?ers|of you)/i;

export function figuresIn(text: string): Figure[] {
  return text.replaceAll('*', '').split(SENTENCE_END).flatMap(figuresOfSentence);
}

function figuresOfSentence(sentence: string): Figure[] {
  const covers = EACH.test(sentence) ? 'each' : ALL.test(sentence) ? 'all' : undefined;
  const matches = [...sentence.matchAll(AMOUNT)];
  return matches.map(({ 0: written, 1: before, 2: after, index }, at) => {
    const lead = sentence.slice(matches[at - 1]?.index ?? 0, index);
    const dollars = Number((before ?? after ?? '').replaceAll(',', ''));
    return { dollars, kind: kindOf(lead, sentence.slice(index + written.length)), covers };
  });
}

function kindOf(lead: string, rest: string): Figure['kind'] {
  if (ASIDE.test(lead) || (FEE.test(lead) && !FLIGHTS.test(lead))) return 'aside';
  if (DIFFERENCE.test(lead) || rest.startsWith(' more')) return 'difference';
  if (OLD.test(lead)) return 'aside';
  return /\btotal(?! refund)/i.test(lead) || /^ (?:in )?total/.test(rest) ? 'total' : 'fare';
}

/** Whether some of the parts add up to exactly this. Each is a choice, such as a fare once or for every passenger. */
export function addUpTo(dollars: number, parts: number[][]): boolean {
  const cents = (amount: number): number => Math.round(amount * 100);
  const sums = new Set([0]);
  for (const choices of parts) {
    const grown = [...sums].flatMap((sum) => choices.map((choice) => sum + cents(choice)));
    for (const sum of grown) if (sum <= cents(dollars)) sums.add(sum);
  }
  return sums.has(cents(dollars));
}
