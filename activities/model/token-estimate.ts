// There is no one tokenizer to ask, but all cut text at about the same places. Bytes are a poor guide: a token holds
// five of them in prose, and one in a number.
import { pagesOf } from '../../src/files/content.ts';
import { fileIdsIn } from '../../src/files/parts.ts';

/** Each kind of piece, and how many tokens one of them takes. A single space joins the piece after it. */
const PIECES: [pattern: RegExp, tokens: (chars: number) => number][] = [
  // Many tokenizers give each digit a token, and one to the space before a number.
  [/ ?\d+/g, (chars) => chars],
  // A capital starts a new word, as in "orderId" or in base64.
  [/[A-Z]?[a-z]+/g, (chars) => Math.max(1, chars / 4.5)],
  [/[A-Z]+(?![a-z])/g, (chars) => Math.max(1, chars / 1.8)],
  [/[!-/:-@[-`{-~]+/g, (chars) => Math.max(1, chars / 2.5)],
  [/ {2,}/g, (chars) => Math.max(1, chars / 16)],
  // Accented letters, and alphabets such as Greek, Cyrillic and Arabic.
  [/[\u0080-\u07ff]+/g, (chars) => Math.max(1, chars * 0.6)],
  // Chinese, Japanese, Korean, the scripts of India, and each half of an emoji.
  [/[\u0800-\uffff]+/g, (chars) => chars * 1.3],
];

/** For an image, or one page of a PDF. */
const TOKENS_PER_PAGE = 2000;

/** On the high side: up to twice the count of a tokenizer that groups digits. `docs/benchmarks/models.md` has the figures. */
export function estimateTokens(value: unknown): number {
  const text = JSON.stringify(value) ?? '';
  let total = fileIdsIn(value).reduce((sum, id) => sum + pagesOf(id) * TOKENS_PER_PAGE, 0);
  for (const [pattern, tokens] of PIECES) for (const [piece] of text.matchAll(pattern)) total += tokens(piece.length);
  return Math.ceil(total);
}
