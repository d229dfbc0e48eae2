import { type Document, isMap, isNode, isScalar, LineCounter, parseDocument, type YAMLError } from 'yaml';
import type { z } from 'zod';
import type { ErrorCode } from '../../src/errors/codes.ts';
import { BelayError, describeError } from '../../src/errors/errors.ts';
import { isRecord } from '../../src/values/json.ts';
import { clip, suggest } from '../../src/values/text.ts';
import { BETWEEN_BRACES, keepLongIds, type Located, textsCutShort, wordsOutsideJson } from './yaml-slips.ts';

export type Path = readonly PropertyKey[];

type Search = (document: Document, text: string) => Located[];

const PROBLEMS_SHOWN = 50;

/** A YAML or JSON file that collects its problems, each with its line, and reports them together. */
export class YamlSource {
  readonly #file: string;
  readonly #text: string;
  readonly #code: ErrorCode;
  readonly #lines = new LineCounter();
  readonly #document: ReturnType<typeof parseDocument>;
  readonly #problems: Located[] = [];
  readonly #notes: Located[] = [];

  constructor({ file, text, code }: { file: string; text: string; code: ErrorCode }) {
    this.#file = file;
    this.#text = text;
    this.#code = code;
    this.#document = parseDocument(text, { lineCounter: this.#lines, prettyErrors: false, merge: true });
    // A warning is an unknown tag, which would silently drop the "!" from "when: !input.paid".
    const errors = [...this.#document.errors, ...this.#document.warnings];
    // Those after the first mostly follow from it.
    const [first] = errors.sort((a, b) => a.pos[0] - b.pos[0]);
    // A "#" in text between braces hides the closing one, and the parser then blames a later line.
    const cut =
      first?.message.startsWith('Flow ') &&
      textsCutShort(this.#document, text).findLast(({ offset }) => offset <= first.pos[0]);
    if (cut) this.#add(cut.offset, cut.message);
    else if (first) this.#add(first.pos[0], describeSyntaxError(first, this.#lineAt(first.pos[0])));
    else if (/\.json$/i.test(file)) this.noteAll(wordsOutsideJson);
    this.throwProblems();
    keepLongIds(this.#document);
  }

  parse<T>(schema: z.ZodType<T>): T {
    let value: unknown;
    try {
      value = this.#document.toJS() ?? {};
    } catch (error) {
      this.#add(0, describeError(error));
      this.throwProblems();
    }
    const parsed = this.parseAt([], schema, value);
    this.throwProblems();
    return parsed as T;
  }

  /** Checks a part whose schema depends on the rest. Undefined if it has reported a problem. */
  parseAt<T>(at: Path, schema: z.ZodType<T>, value: unknown): T | undefined {
    const result = schema.safeParse(value, { error: describeIssue });
    for (const issue of result.error?.issues ?? []) {
      const path = [...at, ...issue.path];
      if (issue.code === 'unrecognized_keys') this.report([...path, ...issue.keys.slice(0, 1)], issue.message);
      else this.report(path, `${path.join('.') || 'The file'}: ${issue.message.replace(/\w$/, '$&.')}`);
    }
    return result.data;
  }

  /** `at` is an offset in the text that stands at `path`. */
  report(path: Path, message: string, at?: number): void {
    this.#add(this.#offsetIn(path, at), message);
  }

  /** For what is legal but suspect. */
  note(path: Path, message: string, at?: number): void {
    this.#notes.push({ offset: this.#offsetIn(path, at), message: `Note: ${message}` });
  }

  /** For problems in how the file is written, which its parsed value does not show. */
  reportAll(search: Search): void {
    for (const { offset, message } of search(this.#document, this.#text)) this.#add(offset, message);
  }

  noteAll(search: Search): void {
    for (const { offset, message } of search(this.#document, this.#text))
      this.#notes.push({ offset, message: `Note: ${message}` });
  }

  get notes(): string[] {
    return this.#located(this.#notes);
  }

  throwProblems(): void {
    const lines = this.#located(this.#problems);
    const more = lines.splice(PROBLEMS_SHOWN).length;
    if (more > 0) lines.push(`And ${more} more.`);
    if (lines.length > 0) throw new BelayError(this.#code, lines.join('\n'));
  }

  #add(offset: number, message: string): void {
    this.#problems.push({ offset, message: message + lookAlikeHint(this.#lineAt(offset)) });
  }

  #located(messages: Located[]): string[] {
    const lines = messages
      .toSorted((a, b) => a.offset - b.offset)
      .map(({ offset, message }) => {
        const { line, col } = this.#lines.linePos(offset);
        return `${this.#file}:${Math.max(line, 1)}:${col}: ${message}`;
      });
    return [...new Set(lines)];
  }

  #lineAt(offset: number): string {
    const { line } = this.#lines.linePos(offset);
    return this.#text.slice(this.#lines.lineStarts[line - 1], this.#lines.lineStarts[line]);
  }

  /** Folding, indentation and escapes only add to the text, so its characters are found in the file in their order. */
  #offsetIn(path: Path, at: number | undefined): number {
    const node = this.#document.getIn(path, true);
    if (at === undefined || !isScalar(node) || !node.range) return this.#offsetOf(path);
    const [start, end] = node.range;
    const header = node.type?.startsWith('BLOCK') ? this.#text.indexOf('\n', start) : start;
    let offset = node.type === 'PLAIN' ? start - 1 : header;
    for (const character of (node.source ?? '')
      .trim()
      .slice(0, at + 1)
      .replace(/\s/g, '')) {
      offset = this.#text.indexOf(character, offset + 1);
      if (offset < 0 || offset >= end) return start;
    }
    return Math.max(offset, start);
  }

  /** Of the key or item at `path`, or of the nearest thing above it that exists. */
  #offsetOf(path: Path): number {
    if (path.length === 0) return this.#document.contents?.range?.[0] ?? 0;
    const parent = this.#document.getIn(path.slice(0, -1), true);
    const node = isMap(parent)
      ? parent.items.find(({ key }) => isScalar(key) && String(key.value) === path.at(-1))?.key
      : this.#document.getIn(path, true);
    return (isNode(node) ? node.range?.[0] : undefined) ?? this.#offsetOf(path.slice(0, -1));
  }
}

function describeIssue(issue: z.core.$ZodRawIssue): string | undefined {
  if (issue.code === 'invalid_key') return issue.issues[0]?.message;
  if (issue.code !== 'unrecognized_keys') {
    if (issue.input === undefined) return 'This is required.';
    if (issue.input === null) return 'It has no value.';
    if (issue.code === 'invalid_type') return quotingHint(issue.expected, issue.input);
    if (issue.code === 'too_small' && issue.input === '') return 'It is empty.';
    const isChoice = issue.code === 'invalid_value' && typeof issue.input === 'string';
    return isChoice ? suggest(issue.input as string, issue.values.map(String)) : undefined;
  }
  const known = Object.keys((issue.inst as z.ZodObject).shape);
  const describeKey = (key: string): string => {
    const isBare = isRecord(issue.input) && issue.input[key] === null;
    const hint = isBare ? ` ${BETWEEN_BRACES}` : '';
    return `There is no key "${clip(key, 100)}". ${suggest(key, known)}${hint}`;
  };
  return issue.keys.map(describeKey).join(' ');
}

/** For a value that looks right, and has the wrong type only for its quotes. */
function quotingHint(expected: string, given: unknown): string | undefined {
  if (expected === 'string' && ['number', 'boolean'].includes(typeof given)) return 'It is text, so put it in quotes.';
  const isQuotedNumber = expected === 'number' && typeof given === 'string' && /^-?\d{1,15}(\.\d+)?$/.test(given);
  return isQuotedNumber ? 'It is a number, so write it with no quotes.' : undefined;
}

/** What word processors and web pages leave in pasted text: format marks, and spaces that are not the plain one. */
export const INVISIBLE = /\p{Cf}|(?! )\p{Zs}/u;

const QUOTE_IT = 'Put quotes around a value that has ": " in it, or starts with a quote or one of ! * & [ {.';

/** Names the likely cause, where the parser's message names only its effect. */
function describeSyntaxError({ code, message }: YAMLError, line: string): string {
  if (code === 'MULTIPLE_DOCS') return 'A second document starts here. Remove the "---".';
  if (code === 'DUPLICATE_KEY') return 'This key is there twice.';
  if (code === 'TAB_AS_INDENT' || /^ *\t/.test(line)) return 'This line is indented with a tab. YAML needs spaces.';
  const needsQuotes = /TAG|ALIAS|BLOCK_AS_IMPLICIT_KEY|UNEXPECTED_TOKEN/.test(code);
  return `${message}.${needsQuotes && /: +(["'!*&[{]|.*: )/.test(line) ? ` ${QUOTE_IT}` : ''}`;
}

/** Points out characters in a faulty line that only look like YAML's. */
function lookAlikeHint(line: string): string {
  const invisible = INVISIBLE.exec(line)?.[0].codePointAt(0)?.toString(16).toUpperCase().padStart(4, '0');
  if (invisible) return ` This line has the invisible character U+${invisible}. Retype it with plain spaces.`;
  if (/[“”„«»]|‘.*’/.test(line)) return ` This line has curly quotes. Only " and ' quote.`;
  if (/^\s*[–—•]/.test(line)) return ' A list item starts with a plain "-".';
  if (/^\s*\/[/*]/.test(line)) return ' A comment starts with "#".';
  if (line.startsWith('```')) return ' Remove the Markdown fence.';
  return '';
}
