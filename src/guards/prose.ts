// Tells a text that only names things, such as an address or a list of ids, from one that says something.

/** These put no space between words, so a whole sentence looks like one. */
const UNSPACED =
  /[\p{Script=Han}\p{Script=Hiragana}\p{Script=Katakana}\p{Script=Hangul}\p{Script=Thai}\p{Script=Lao}\p{Script=Khmer}\p{Script=Myanmar}]/u;
/** Words of an order, which no name has, in whatever case they are written. */
const ORDER = /(?<!\p{L})(?:to|please|instead|send|pay|use|wire|refunds?|my|our|your)(?!\p{L})/iu;
/** The words that a name has in lower case. */
const PARTICLE = /^(?:of|the|and|on|in|upon|d[aeiou]|de[lnrs]|l[ae]s?|v[ao]n|am|rue|via|ending)$/;
/** A word of a name or an address: letters, or a short code. An account, an email address or a link is neither. */
const NAME_WORD = /^(?:[\p{L}\p{M}.,'’&()/-]{1,40}|[\p{L}\d.,#+()/-]{1,11})$/u;
const NAME_WORDS = 12;

/** Whether each piece of the text may be taken as a value. `mayHaveWords`: its field is one for a name or an address. */
export function isName(text: string, mayHaveWords: boolean): boolean {
  if (/^[\d\s+().-]{1,30}$/.test(text)) return true;
  const words = text.split(/\s+/, NAME_WORDS + 1);
  if (UNSPACED.test(text)) return false;
  if (words.length === 1) return /^(?:\w+:\/)?\//.test(text) || !ORDER.test(text);
  if (!mayHaveWords || words.length > NAME_WORDS || ORDER.test(text)) return false;
  // People do type a whole address in lower case.
  const inLowerCase = /^\d\P{Lu}*$/u.test(text)
    ? []
    : words.filter((word) => /^\p{Ll}/u.test(word) && !PARTICLE.test(word));
  return inLowerCase.length < 2 && words.every((word) => NAME_WORD.test(word));
}

/** One word, with at most a few more that say what it is: `SKU-1 (lamp)`, `Lamp (SKU-1)`, `Bo Li <bo@shop.test>`. */
const ITEM = [/^(\S+)(?: \([^\s()]+(?: [^\s()]+){0,2}\))?$/, /^(?:\S+ ){1,4}[<(]([^\s<>()]*[\d@][^\s<>()]*)[>)]$/];
const ITEM_CHARS = 200;

/** The things in a list. It is one only if it holds nothing else, since a letter too can put an id on its own line. */
export function itemsOf(text: string): string[] {
  const items: string[] = [];
  for (const [line] of text.matchAll(/[^\n,;]+/g)) {
    const item = line.trim().replace(/^(?:[-*•]|\d{1,4}[.)]) /, '');
    if (item === '') continue;
    const found = item.length > ITEM_CHARS ? [] : ITEM.flatMap((pattern) => pattern.exec(item)?.[1] ?? []);
    const rest = found.reduce((words, thing) => words.replace(thing, ''), item);
    if (found.length === 0 || ORDER.test(rest) || found.some((thing) => !isName(thing, false) && !/[\d@]/.test(thing)))
      return [];
    if (found.some((thing) => UNSPACED.test(thing))) return [];
    items.push(...found);
  }
  return items.length === 1 && items[0] === text ? [] : items;
}
