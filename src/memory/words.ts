/** Scripts that put no space between words, and Korean, which joins endings to them. */
const UNSPACED = String.raw`[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{sc=Hangul}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}]`;
const LETTER = String.raw`[\p{L}\p{M}\p{N}]`;
const RUNS = new RegExp(`((?:(?=${LETTER})${UNSPACED})+)|(?:(?!${UNSPACED})${LETTER})+`, 'gu');
const WORD_CHARS = 64;

/**
 * What an entry can be found by. Unspaced text gives each character and each pair of neighbours. That needs no
 * dictionary, so what is stored does not depend on the version of Node.
 */
export function wordsOfEntry(text: string): string[] {
  return wordsOf(text, (characters) => [...characters, ...pairsOf(characters)]);
}

/** Single characters are in too many words to be searched for, unless one stands alone. */
export function wordsOfQuery(text: string): string[] {
  return wordsOf(text, (characters) => (characters.length === 1 ? characters : pairsOf(characters)));
}

/** In lower case, and without the accents of Latin letters. */
export function fold(text: string): string {
  return text
    .normalize('NFKD')
    .toLowerCase()
    .replace(/(?<=\p{sc=Latin})\p{M}+/gu, '')
    .normalize('NFC');
}

function wordsOf(text: string, split: (characters: string[]) => string[]): string[] {
  const words = [...fold(text).matchAll(RUNS)].flatMap(([run, unspaced]) =>
    unspaced ? split(Array.from(run)) : [Array.from(run).slice(0, WORD_CHARS).join('')],
  );
  return [...new Set(words)];
}

function pairsOf(characters: string[]): string[] {
  return characters.slice(1).map((second, index) => `${characters[index]}${second}`);
}
