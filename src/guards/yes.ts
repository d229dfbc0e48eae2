// Reads a user's answer to a price. Every part of it has to be known, so a phrase or a language that is not fails safe.
import { isSameAmount, numbersIn } from './amounts.ts';
import { currencyCalled, mayBeSameCurrency } from './currencies.ts';

/** `aside`: thanks, or a detail such as which card to use. It agrees to nothing, and takes nothing back. */
export type Answer = 'yes' | 'aside' | 'unknown';

type Meaning = 'yes' | 'faint-yes' | 'thanks' | 'aside';

interface Phrase {
  means: Meaning;
  pattern: RegExp;
  /** It may go on to name a thing, as in "book the two seats on my Visa". */
  takesObject: boolean;
}

function phrases(means: Meaning, { whole = [], leading = [] }: { whole?: string[]; leading?: string[] }): Phrase[] {
  const phrase = (source: string, takesObject: boolean): Phrase => {
    return { means, takesObject, pattern: new RegExp(`^(?:${source})(?: |$)`) };
  };
  return [...leading.map((source) => phrase(source, true)), ...whole.map((source) => phrase(source, false))];
}

const GOOD = '(?:good|great|perfect|fine|correct|right|ok|okay|acceptable)';
const THAT = '(?:that|this|it|everything|all|(?:all )?(?:the|these|those) details|the (?:price|total|amount))';
const WISH = "(?:(?:let's|you (?:can|may)|(?:i'd|i would|would) like(?: you)? to|i want(?: you)? to|i'm ready to) )?";

const NOT_WITH_ME = '(?! (?:to|with|by) me)';

const PHRASES = [
  // To an offer, "that's okay" is as often a polite no.
  ...phrases('aside', { whole: [`(?:it|that)(?:'s| is) (?:ok|okay|alright|all right|all good)${NOT_WITH_ME}`] }),
  ...phrases('faint-yes', { whole: [`(?:it|that|this|everything|all)(?:'s| is)(?: all)? fine${NOT_WITH_ME}`] }),
  ...phrases('yes', {
    leading: [
      `i (?:confirm(?: that)?|agree(?: to)?|accept|approve|authori[sz]e)|i(?:'m| am) (?:${GOOD}|happy) with(?! my)|i'll take`,
      `${WISH}(?:proceed|go ahead|book|charge|buy|submit|process|finali[sz]e|place|complete)`,
      `${WISH}(?:confirm (?:it|(?:the|my) (?:booking|order|payment))|make (?:the|this|that|these|those))`,
    ],
    whole: [
      'yes|yeah|yep|yup|sure|absolutely|certainly|definitely|of course|agreed|approved|confirmed|confirm$',
      `(?:${THAT}(?: all)?(?:'s| is| are| looks?| sounds?)(?: all)?|looks|sounds) ${GOOD}(?: (?:to|with|by) me)?`,
      `(?:${THAT} )?works(?: for me)?|${WISH}(?:do (?:it|that|so)|go for it)|please do`,
    ],
  }),
  ...phrases('faint-yes', { whole: ['ok|okay|alright|all right|fine|correct'] }),
  ...phrases('thanks', {
    leading: ['(?:many )?(?:thanks|thank you)(?: so much| very much| a lot| again)?|i (?:really )?appreciate'],
  }),
  ...phrases('aside', {
    leading: [`(?:i'll |i will |${WISH})(?:use|pay|put|cover)`],
    whole: [
      "(?:let me know|confirm) (?:once|when) (?:it|this|that)(?:'s| is) (?:done|booked|complete|processed|submitted)$",
      'send me (?:a|the) (?:confirmation|receipt)$',
      'please|hi|hey|hello|oh|great|perfect|wonderful|excellent',
      "no (?:problem|worries|other changes(?: needed)?)$|that's (?:all|everything)$",
    ],
  }),
];

// Either kind of verb is a yes if the agent has asked for just that: "Shall I cancel it?" "Cancel it."
/** These may also stand beside a yes, if the agent has used them at all. */
const DEEDS = ['add', 'update', 'upgrade', 'send', 'issue', 'reserve', 'renew', 'transfer'];
/** These may not, since they could undo the deal. */
const UNDOINGS = ['cancel', 'change', 'modify', 'exchange', 'switch', 'replace', 'return', 'refund', 'remove'];

// What an object may be made of, besides the agent's own words.
const POINTERS = wordsOf('the this that these those my it them both all with for to on from using via by as in of at');
const NOUNS = wordsOf(`booking reservation order purchase payment charge charges change changes modification update
  request details terms price cost total amount difference dollars usd euros eur card credit debit gift visa mastercard
  amex paypal certificate account method original same saved default file profile id ending cover pay any remaining rest
  outlined described listed summarized quoted discussed under me us now please your help helping assistance`);
/** Harmless as a whole, though a word of each is not. */
const IDIOMS = /\b(?:(?:additional|extra) (?:cost|charges?)|as before|as well|right away)\b/g;
const OTHER_PRICE = /\b(?:original|same|old|previous|earlier|my) (?:price|cost|total|amount|terms)\b/;

/** Never taken over from the agent's words: each can turn a yes into a no, a condition, a delay or another choice. */
const TURNS = new RegExp(
  `^(?:no|not|non|never|none|nothing|neither|nor|without|except|but|however|if|unless|provided|only|just|or|instead|rather` +
    `|when|once|after.*|before|until|later|tomorrow|next|first|second|last|other|another|else.*|different|less|more|fewer` +
    `|half|cheap.*|low.*|free|discount.*|wait.*|hold.*|stop.*|cancel.*|declin.*|remov.*|skip.*|too|yet|i|we|you|is|are|.*n't)$`,
);

const ASKING = /\?$|\bconfirm\b/;
const ASKED_FOR =
  /\b(?:(?:shall|should|may|can) (?:i|we)|(?:like|want|wish)(?: me| us)? to|i'll) (?:go ahead and |proceed with (?:the |this |your )?)?([a-z]+)/g;
const GOES_ON = /\b(?:proceed|go ahead|book it|(?:everything|this|that) (?:is |looks? )?correct)\b/i;
const REQUEST = /^(?:can|could|would|will) you /;
const LIST_MARK = /^ *(?:\d{1,2}[.)]|[-•]) /gm;
const CLAUSE = /(?:[^.,;:!?\n—–…()]|(?<=\d)[.,](?=\d))+[.!)]*\??/g;
/** Anything longer says more than yes. */
const LONGEST_CHARS = 1000;

/** What the user is answering. */
export interface Asked {
  /** What the agent has said, from the price on. */
  text: string;
  amount: number;
}

export function readAnswer(answer: string, asked: Asked): Answer {
  if (answer.length > LONGEST_CHARS) return 'unknown';
  const known = knownFrom(asked);
  const meanings = (plain(answer).match(CLAUSE) ?? []).flatMap((clause) => meaningsOf(clause, known));
  if (meanings.length === 0 || meanings.includes(undefined)) return 'unknown';
  // "Fine, thanks" is as often a way to decline.
  return meanings.includes('yes') || (meanings.includes('faint-yes') && !meanings.includes('thanks')) ? 'yes' : 'aside';
}

/** Whether a yes to this reply, which names no price, is a yes to going on as quoted. */
export function asksToGoOn(reply: string): boolean {
  return GOES_ON.test(reply) && !/\b(?:cancel|instead|or\b)/i.test(reply);
}

interface Known {
  phrases: Phrase[];
  isObject(words: string): boolean;
}

function knownFrom({ text, amount }: Asked): Known {
  const reply = plain(text);
  const said = new Set([...wordsOf(reply)].map(stemOf));
  const prices = numbersIn(text).filter(({ isMoney }) => isMoney);
  const askedFor = reply
    .split(/(?<=[.!?\n])/)
    .filter((sentence) => ASKING.test(sentence) && !/\bor\b(?! let me know)/.test(sentence))
    .flatMap((sentence) => Array.from(sentence.matchAll(ASKED_FOR), ([, verb = '']) => stemOf(verb)));
  const offered = [...DEEDS, ...UNDOINGS].filter((verb) => askedFor.includes(stemOf(verb)));
  const mentioned = DEEDS.filter((verb) => said.has(stemOf(verb)));

  function isKnown(word: string, at: number, words: string[]): boolean {
    const [number] = numbersIn(word);
    const currency = number?.currency ?? currencyCalled(word);
    if (prices.some((price) => !mayBeSameCurrency(price.currency, currency))) return false;
    if (POINTERS.has(word) || NOUNS.has(word) || offered.map(stemOf).includes(stemOf(word))) return true;
    if (/^\d{4}$/.test(word) && words.slice(Math.max(0, at - 2), at).includes('ending')) return true;
    if (number && isSameAmount(number.value, amount)) return true;
    const isOtherPrice = number && (number.isMoney || prices.some(({ value }) => isSameAmount(value, number.value)));
    return !isOtherPrice && said.has(stemOf(word)) && !TURNS.test(word);
  }
  const asked = (means: Meaning, verbs: string[]): Phrase[] =>
    phrases(means, { leading: verbs.map((verb) => WISH + verb) });
  return {
    phrases: [...PHRASES, ...asked('yes', offered), ...asked('aside', mentioned)],
    isObject: (words) => !OTHER_PRICE.test(words) && words.replace(IDIOMS, 'for').split(' ').every(isKnown),
  };
}

/** With `undefined` for each part that is not known. */
function meaningsOf(clause: string, known: Known): (Meaning | undefined)[] {
  const words = clause.replace(/[.!)?]+$/, '').trim();
  const isQuestion = clause.endsWith('?');
  // "Can you book it?" takes nothing back, and "Sure?" or "Book it?" may.
  if (isQuestion && !REQUEST.test(words)) return [undefined];
  const parts = words.replace(REQUEST, '').split(/(?:^| )and /);
  const meanings = parts.flatMap((part) => (part === '' ? [] : phrasesIn(part, known)));
  return isQuestion ? meanings.map((meaning) => meaning && 'aside') : meanings;
}

function phrasesIn(text: string, known: Known): (Meaning | undefined)[] {
  for (const { means, pattern, takesObject } of known.phrases) {
    const rest = text.replace(pattern, '');
    if (rest === text) continue;
    if (rest === '' || (takesObject && known.isObject(rest))) return [means];
    return [means, ...phrasesIn(rest, known)];
  }
  // A thing on its own, such as "the Visa". No other word can open it, since that might be a verb.
  const isThing = /^(?:the|my|for|on|with|using|via|visa|mastercard|amex|paypal|credit|gift|card)\b/.test(text);
  return [isThing && known.isObject(text) ? 'aside' : undefined];
}

function plain(text: string): string {
  const spaced = text.normalize('NFKC').replace(/[^\S\n]+/g, ' ');
  const unmarked = spaced.replace(LIST_MARK, '').replace(/[*"“”]/g, '');
  return unmarked.toLowerCase().replaceAll('’', "'").replaceAll(' - ', ', ');
}

function wordsOf(text: string): Set<string> {
  return new Set(text.split(/[\s.,;:!?—–()]+/).filter(Boolean));
}

/** Enough to match "cancel" with "cancelling" and "cancellation". */
function stemOf(word: string): string {
  return word.replace(/(?<=[a-z]{3})(?:ications?|ations?|itions?|ing|ed|es|al|[esy])$/, '').replace(/ll$/, 'l');
}
