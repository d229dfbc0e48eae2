import { z } from 'zod';
import { BelayError } from '../../src/errors/errors.ts';
import { readUsage, type Tokens } from '../../src/models/cost.ts';
import type { ReplyPart } from '../../src/record/entries.ts';
import { asText, isRecord, type Json, toJson } from '../../src/values/json.ts';
import { check } from '../../src/values/schema.ts';
import { cleanText, clip } from '../../src/values/text.ts';

/** What some servers call the end of a whole reply, in words that their provider package does not know. */
const ALSO_WHOLE = /^(?:eos|eos_token|end|end_turn|stop|stop_sequence|complete|tool_calls?|tool_use)$/i;

function reasonOf({ unified, raw }: { unified: string; raw?: string | null }): string {
  // Anthropic's package reports a turn that was only paused as one that has stopped.
  if (raw === 'pause_turn') return raw;
  if (unified !== 'other' || !raw) return unified;
  return ALSO_WHOLE.test(raw) ? 'stop' : clip(cleanText(raw), 100);
}

/** Any other reason, known or not, may mean that the reply was cut off. */
export function isWhole(finishReason: string): boolean {
  return finishReason === 'stop' || finishReason === 'tool-calls';
}

const result = z.object({
  content: z.array(z.looseObject({ type: z.string() })),
  finishReason: z
    .union([z.string(), z.object({ unified: z.string(), raw: z.string().nullish() }).transform(reasonOf)])
    .catch('no reason given'),
  response: z.object({ body: z.unknown().optional() }).catch({}),
});

/** Some provider packages drop the refusal of a chat completion, which then looks like an empty success. */
const refusal = z.object({
  choices: z.tuple([z.object({ message: z.object({ refusal: z.string().min(1) }) })], z.unknown()),
});

export interface RawReply {
  parts: ReplyPart[];
  extras?: Json[];
  finishReason: string;
  tokens: Partial<Tokens>;
}

/** Normalises what `doGenerate` returned. Throws if it is a refusal, an error or no reply at all. */
export async function readReply(returned: unknown): Promise<RawReply> {
  const parsed = await check(result, returned);
  if (!parsed.ok) throw new BelayError('model_protocol_error', `The provider returned no reply: ${parsed.problem}`);
  const { content, finishReason, response } = parsed.value;
  const parts = withThoughtsApart(toJson(content.flatMap(partOf), 'The reply') as unknown as ReplyPart[]);

  const stated = refusal.safeParse(response.body).data?.choices[0].message.refusal;
  if (stated || finishReason === 'content-filter') {
    throw new BelayError('model_refused', `The model refused: ${stated ?? (textOf(parts) || 'it gave no reason.')}`);
  }
  if (finishReason === 'error') throw new BelayError('model_unavailable', 'The reply ended in an error.');
  const extras = content.filter((part) => partOf(part).length === 0).map(extraOf);
  return { parts, extras: extras.length > 0 ? extras : undefined, finishReason, tokens: readUsage(returned) };
}

const EXTRA_FIELDS = ['type', 'toolName', 'input', 'title', 'url', 'mediaType'];

/** Enough for the journal to say what it was. */
function extraOf(part: Record<string, unknown>): Json {
  const known = EXTRA_FIELDS.filter((field) => part[field] != null);
  return Object.fromEntries(known.map((field) => [field, clip(cleanText(asText(part[field])), 500)]));
}

function partOf(part: Record<string, unknown>): object[] {
  const metadata = isRecord(part.providerMetadata) ? part.providerMetadata : undefined;
  if (part.type === 'text' || part.type === 'reasoning')
    return [{ type: part.type, text: asText(part.text ?? ''), metadata }];
  if (part.type !== 'tool-call' || part.providerExecuted) return [];
  const [id, name, input] = [part.toolCallId, part.toolName, part.input].map((field) => asText(field ?? ''));
  return [{ type: 'tool-call', id, name, arguments: input, metadata, fromText: part.fromText === true || undefined }];
}

// Models put things in their text that are not words for a reader: their thoughts, and calls that the server did not parse.

/** At the very start of a reply, any of these opens a thought. Later on, most are ordinary words or XML. */
const OPENING_TAG = /^\s*(?:<(think|thinking|thought|reasoning)>|\[THINK\])/i;
/** In code, or with a space on each side, the tag is being talked about. */
const THINK_TAG = /```[^]*?(?:```|$)|`<\/?think>|(?<= )<\/?think>(?= )|(<\/?think>)/gi;

/** How the chat templates of open models mark a call or its result. */
const TOOL_MARKUP =
  /(?<!`)(?:<\/?(?:tool_(?:calls?|response|result|use|code)|function_(?:calls?|results?))\b|<function=|<invoke name=|<[|｜](?:tool|python_tag|channel)|\[TOOL_(?:CALLS|RESULTS|REQUEST)\]|```tool_(?:code|call))/i;
/** How Belay's own word on a failed call begins. */
export const CALL_FAILED = 'The call failed (';
const NAME_FIELD = /"(?:name|tool|tool_name|function|action|call)"\s*:\s*"(?:\w+\.)?([\w-]+)"/g;
const ARGUMENTS_FIELD = /"(?:arguments|parameters|args|input|action_input)"\s*:/;
/** As in `refund(orderId="A1")`, `[refund()]` or `refund({…})`. */
const CALL_IN_CODE = /^\[?(?:\w+\.)?([\w-]+)\(\s*(?:\w+\s*[=:]|[{)"'])/;

export function textOf(parts: ReplyPart[]): string {
  return parts.map((part) => (part.type === 'text' ? part.text : '')).join('');
}

/** Turns the thoughts in a reply's text into reasoning. */
export function withThoughtsApart(parts: ReplyPart[]): ReplyPart[] {
  // As one text, since a thought may begin in one part and end in another.
  const { thoughts, words } = splitThoughts(textOf(parts));
  if (thoughts === undefined) return parts;
  const first = parts.findIndex(({ type }) => type === 'text');
  return parts.flatMap((part, index): ReplyPart[] => {
    if (part.type !== 'text') return [part];
    if (index !== first) return [];
    return [{ type: 'reasoning', text: thoughts, fromText: true }, ...(words ? [{ ...part, text: words }] : [])];
  });
}

/** A thought that is never closed runs to the end. One that is never opened was opened by the model's template. */
export function splitThoughts(text: string): { thoughts?: string; words: string } {
  const opened = OPENING_TAG.exec(text);
  if (opened) {
    const rest = text.slice(opened[0].length);
    const closing = new RegExp(opened[1] ? `</${opened[1]}>` : '\\[/THINK\\]', 'i').exec(rest);
    if (!closing) return { thoughts: rest.trim(), words: '' };
    const later = splitThinkTags(rest.slice(closing.index + closing[0].length));
    return {
      thoughts: `${rest.slice(0, closing.index)}${later.thoughts ?? ''}`.trim(),
      words: later.words.trimStart(),
    };
  }
  const { thoughts, words } = splitThinkTags(text);
  return thoughts === undefined ? { words } : { thoughts: thoughts.trim(), words: words.trimStart() };
}

function splitThinkTags(text: string): { thoughts?: string; words: string } {
  const tags = [...text.matchAll(THINK_TAG)].filter(([, tag]) => tag);
  if (tags.length === 0) return { words: text };
  const split = { thoughts: '', words: '' };
  let isOpen = false;
  let from = 0;
  for (const { 0: tag, index } of tags) {
    const closes = tag.startsWith('</');
    split[isOpen || closes ? 'thoughts' : 'words'] += text.slice(from, index);
    isOpen = !closes;
    from = index + tag.length;
  }
  split[isOpen ? 'thoughts' : 'words'] += text.slice(from);
  return split;
}

/** Whether text that should be an answer is a call, or the result of one, written out. `tools`: the agent's, by name. */
export function writtenOut(text: string, tools: readonly string[]): 'call' | 'result' | undefined {
  const words = text.trim();
  const markup = TOOL_MARKUP.exec(words)?.[0];
  if (markup) return /response|result/i.test(markup) ? 'result' : 'call';
  if (words.startsWith(CALL_FAILED)) return 'result';

  const isTool = (name = ''): boolean => tools.some((tool) => tool.toLowerCase() === name.toLowerCase());
  const named = Array.from(words.matchAll(NAME_FIELD), ([, name]) => name);
  const isJsonCall = named.some(isTool)
    ? ARGUMENTS_FIELD.test(words) || /^\[?\{\s*"name"[^,}]*\}\]?$/.test(words)
    : /^(?:```\w*)?[\s[]*\{\s*"name"\s*:\s*"[^"]*"\s*,\s*"arguments"\s*:/.test(words);
  return isJsonCall || isTool(CALL_IN_CODE.exec(words)?.[1]) ? 'call' : undefined;
}

const SERVER_ERRORS = [
  /^(?:<!doctype html|<html)[\s\S]*<(?:title|h1)>[^<]*\b(?:[45]\d\d|error)\b/i,
  /^\[?(?:api |server |internal )?error\]?(?: \d{3})?: .{0,200}\b(?:upstream|server|service|gateway|request|rate limit)\b.{0,200}$/i,
  /^(?:the |your )?request (?:has )?timed out\b.{0,100}$/i,
  /^(?:[45]\d\d )?(?:internal server error|bad gateway|service unavailable|gateway time-?out|too many requests)\W*$/i,
];

/** A proxy in front of a model can put its own error in the place of the model's words, under the status 200. */
export function readsAsServerError(text: string): boolean {
  const start = text.trim().slice(0, 2000);
  return SERVER_ERRORS.some((pattern) => pattern.test(start));
}

/** JSON that is never closed was cut off, whatever the finish reason says. */
export function isCutOffJson(text: string): boolean {
  if (!/^\s*(?:\[\s*)?\{\s*"/.test(text)) return false;
  const brackets = text.replace(/\\./g, '').replace(/"[^"]*(?:"|$)/g, '');
  return brackets.split(/[[{]/).length > brackets.split(/[\]}]/).length;
}

/** The start of a tag, of a marker or of JSON, which the next characters will tell apart from words. */
const UNDECIDED =
  /(?:<[/|｜]?[\w ]{0,16}=?|\[\/?[A-Z_]{1,12}|\[\/|(?:`{1,3}\w{0,9}\s{0,4})?(?:\[\s{0,16})?(?:\{\s{0,16})?)$/;
const JSON_START = /(?:```\w{0,9}\s{0,4})?(?:\[\s{0,16})?\{\s*"/;

/** Of a reply that is still being written, the part that cannot turn out to be a thought or a call. It only grows. */
export function safeToShow(textSoFar: string, tools: readonly string[]): string {
  const { words } = splitThoughts(textSoFar.replace(/(?<= )<\/?think>$/i, ''));
  const opening = words.trimStart().replace(/^\[/, '');
  const openings = [CALL_FAILED, ...tools.flatMap((name) => [`${name}(`, `functions.${name}(`])];
  const [head, known] = [opening.slice(0, 100).toLowerCase(), openings.map((start) => start.toLowerCase())];
  if (known.some((start) => start.startsWith(head) || head.startsWith(start))) return '';
  const ends = [TOOL_MARKUP, JSON_START, UNDECIDED].map((pattern) => words.search(pattern));
  return words.slice(0, Math.min(words.length, ...ends.filter((end) => end >= 0)));
}
