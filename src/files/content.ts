// From what a file part holds to its bytes, which have to be what it says they are.
import { createHash } from 'node:crypto';
import { BelayError } from '../errors/errors.ts';
import { limits } from '../limits.ts';
import { clip } from '../values/text.ts';
import type { Payload } from './parts.ts';

export interface FileContent {
  /** One of PNG, JPEG, GIF, WebP and PDF, as its bytes show. */
  mediaType: string;
  bytes: Buffer;
}

export interface StoredFile extends FileContent {
  id: string;
}

export const PDF = 'application/pdf';

/** What providers have in common. A browser runs none of them as a page, as it would SVG or HTML. */
const SIGNATURES: Record<string, string | RegExp> = {
  'image/png': '\x89PNG\r\n\x1a\n',
  'image/jpeg': '\xff\xd8\xff',
  'image/gif': /^GIF8[79]a/,
  'image/webp': /^RIFF.{4}WEBP/s,
  [PDF]: /^(?:\xef\xbb\xbf)?\s*%PDF-/,
};

export function isSupported(mediaType: unknown): boolean {
  return Object.hasOwn(SIGNATURES, String(mediaType));
}

export function isRemote({ data }: Payload): boolean {
  return (typeof data === 'string' || data instanceof URL) && /^(?!data:)[a-z][a-z\d+.-]{0,20}:/i.test(String(data));
}

function unusable(problem: string, fix = 'Send a PNG, JPEG, GIF, WebP or PDF, with its own media type.'): BelayError {
  return new BelayError('invalid_input', problem, { fix });
}

/** Throws `invalid_input` or `too_large`. */
export function contentOf(payload: Payload): FileContent {
  if (isRemote(payload)) {
    throw unusable('It is a URL, and Belay fetches none.', 'Fetch it yourself, and send its bytes or a data URL.');
  }
  const { bytes, labelled } = decoded(payload);
  const stated = (payload.mediaType || labelled || '*/*').replace(/;.*/s, '').trim().toLowerCase();
  const named = { 'image/jpg': 'image/jpeg', image: 'image/*' }[stated] ?? stated;
  const fitting = Object.keys(SIGNATURES).filter((type) => [type, type.replace(/\/.*/, '/*'), '*/*'].includes(named));
  if (fitting.length === 0) throw unusable(`Files of the type ${JSON.stringify(clip(stated, 100))} are not supported.`);
  if (bytes.length > limits.fileBytes) {
    throw new BelayError('too_large', `It is ${bytes.length} bytes, over the limit of ${limits.fileBytes} for a file.`);
  }
  const start = bytes.toString('latin1', 0, 32);
  const [mediaType] =
    Object.entries(SIGNATURES).find(([, sign]) =>
      typeof sign === 'string' ? start.startsWith(sign) : sign.test(start),
    ) ?? [];
  if (mediaType && fitting.includes(mediaType)) return { mediaType, bytes };
  const actual = mediaType ? `those of ${mediaType}` : 'of no supported type';
  throw unusable(
    named === '*/*' ? `Its bytes are ${actual}.` : `It is said to be ${named}, but its bytes are ${actual}.`,
  );
}

function decoded({ data }: Payload): { bytes: Buffer; labelled?: string } {
  if (typeof data !== 'string' && !(data instanceof URL)) return { bytes: Buffer.from(new Uint8Array(data)) };
  const text = String(data);
  const [heading = '', labelled] = /^data:([^,]{0,200});base64,/i.exec(text) ?? [];
  const base64 = text.slice(heading.length);
  // Node skips what it cannot read, which would leave a broken file.
  if (/[^\w+/=\s-]|=\s*[^=\s]/.test(base64)) throw unusable('It is neither base64 nor a data URL in base64.');
  return { bytes: Buffer.from(base64, 'base64'), labelled };
}

// An id is a hash of the bytes, so that a retry makes the same reference. It ends in the number of pages, so that a
// prompt can be sized without reading its files. Both are hexadecimal, written with the letters a to p.

const HASH_DIGITS = 29;
const PAGE_DIGITS = 3;
const FIRST_LETTER = 'a'.charCodeAt(0);
/** For a PDF whose list of pages is compressed. */
const BYTES_PER_PAGE = 50_000;

export function idOfContent({ mediaType, bytes }: FileContent): string {
  const hash = createHash('sha256').update(bytes).digest('hex').slice(0, HASH_DIGITS);
  const listed = mediaType === PDF ? bytes.toString('latin1').match(/\/Type\s{0,4}\/Page\b/g)?.length : 1;
  const pages = Math.min(listed ?? Math.ceil(bytes.length / BYTES_PER_PAGE), 16 ** PAGE_DIGITS - 1);
  const digits = hash + pages.toString(16).padStart(PAGE_DIGITS, '0');
  return digits.replace(/./g, (digit) => String.fromCharCode(FIRST_LETTER + Number.parseInt(digit, 16)));
}

export function pagesOf(id: string): number {
  const digits = id.slice(HASH_DIGITS).replace(/./g, (letter) => (letter.charCodeAt(0) - FIRST_LETTER).toString(16));
  return Number.parseInt(digits, 16);
}
