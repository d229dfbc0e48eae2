// Gathers what `doStream` sends into what `doGenerate` would have returned, so that one piece of code judges both.
import { BelayError, describeError } from '../../src/errors/errors.ts';
import { limits } from '../../src/limits.ts';
import type { LanguageModel, ModelRequest } from '../../src/models/model.ts';
import { asText, isRecord } from '../../src/values/json.ts';

type Part = Record<string, unknown>;
type Passage = { type: string; text: string; providerMetadata?: unknown };

/** An error within a stream comes under a 200. Its type or code tells which status it would have had. */
const STATUSES: [name: RegExp, status: number][] = [
  [/rate_limit|insufficient_quota/, 429],
  [/authentication|invalid_api_key/, 401],
  [/permission/, 403],
  [/request_too_large/, 413],
  [/invalid_request|context_length_exceeded/, 400],
];
/** What a part costs against the size limit besides its text, so that endless empty ones reach it too. */
const PART_CHARS = 20;

/** Those that do not come in pieces. */
const WHOLE_PARTS: unknown[] = ['tool-call', 'tool-result', 'source', 'file'];

/** Models whose chat template opens a thought for them, so that their text shows only its end. */
const STARTS_IN_THOUGHT = /deepseek-r1|r1-distill|qwq|thinking/i;

/** Throws unless the stream ran to its end, and said why it ended. */
export async function readStream(
  model: LanguageModel,
  request: ModelRequest,
  { signal, onText }: { signal: AbortSignal; onText: (text: string) => void },
): Promise<object> {
  // Closes the connection also when it is this side that stops reading.
  const done = new AbortController();
  const abortSignal = AbortSignal.any([signal, done.signal]);
  try {
    const returned = await model.doStream?.({ ...request, abortSignal } as never);
    const stream = isRecord(returned) ? (returned.stream as ReadableStream<unknown> | undefined) : undefined;
    if (typeof stream?.getReader !== 'function') {
      throw new BelayError('model_protocol_error', 'The provider returned no stream.');
    }
    return await gather(partsOf(stream, abortSignal), onText, STARTS_IN_THOUGHT.test(model.modelId ?? ''));
  } finally {
    done.abort();
  }
}

async function* partsOf(stream: ReadableStream<unknown>, signal: AbortSignal): AsyncGenerator<Part> {
  const reader = stream.getReader();
  // For a model that ignores its signal.
  const cancel = (): void => void reader.cancel().catch(() => {});
  if (signal.aborted) cancel();
  signal.addEventListener('abort', cancel);
  for (;;) {
    const { done, value } = await reader.read().catch(rethrowBreak);
    signal.throwIfAborted();
    if (done) return;
    if (!isRecord(value)) throw new BelayError('model_protocol_error', 'The stream held something that is no part.');
    yield value;
  }
}

/** Provider packages report a lost connection with the stream's 200, which would pass for a garbled answer. */
function rethrowBreak(error: unknown): never {
  if (!isRecord(error) || error.statusCode !== 200) throw error;
  throw new BelayError('model_unavailable', `The stream broke off: ${describeError(error.cause ?? error)}`);
}

async function gather(
  parts: AsyncIterable<Part>,
  onText: (text: string) => void,
  startsInThought: boolean,
): Promise<object> {
  const content: Part[] = [];
  const open = new Map<string, Passage>();
  let finish: Part | undefined;
  let warnings: unknown;
  let chars = 0;
  for await (const part of parts) {
    const delta = typeof part.delta === 'string' ? part.delta : '';
    chars += delta.length;
    if (chars + content.length * PART_CHARS > limits.valueBytes) {
      throw new BelayError('too_large', `The reply is over the limit of ${limits.valueBytes} bytes.`);
    }
    if (part.type === 'error') throw withStatus(part.error);
    if (part.type === 'stream-start') warnings = part.warnings;
    if (part.type === 'finish') finish = part;
    if (WHOLE_PARTS.includes(part.type)) content.push(part);

    const [, type, stage] = /^(text|reasoning)-(start|delta|end)$/.exec(String(part.type)) ?? [];
    if (!type) continue;
    const key = `${type}/${asText(part.id)}`;
    let passage = open.get(key);
    if (!passage || stage === 'start') {
      passage = { type, text: '' };
      open.set(key, passage);
      content.push(passage);
    }
    // Unless the server has sent the thought apart, or the model opens it itself.
    const isFirstText = type === 'text' && delta !== '' && chars === delta.length;
    if (startsInThought && isFirstText && !delta.trimStart().startsWith('<')) onText('<think>');
    passage.text += delta;
    passage.providerMetadata = part.providerMetadata ?? passage.providerMetadata;
    if (type === 'text' && delta) onText(delta);
  }
  if (!finish || !hasReason(finish)) {
    throw new BelayError('model_unavailable', 'The stream ended before the reply did.');
  }
  // OpenAI opens each stream with empty text, which Anthropic would refuse if it were the fallback.
  const said = content.filter(({ type, text, providerMetadata }) => type !== 'text' || text || providerMetadata);
  return {
    content: said,
    finishReason: finish.finishReason,
    usage: finish.usage,
    warnings,
    providerMetadata: finish.providerMetadata,
  };
}

/** Provider packages make up a `finish` when the connection closes early, with a reason that the model never gave. */
function hasReason({ finishReason: reason }: Part): boolean {
  if (isRecord(reason)) return reason.unified !== 'other' || reason.raw != null;
  return typeof reason === 'string' && reason !== 'unknown';
}

function withStatus(error: unknown): unknown {
  if (error instanceof Error || !isRecord(error)) return error;
  const { type, code, statusCode } = error;
  const given = [statusCode, code].find((status) => typeof status === 'number' && status >= 400 && status < 600);
  const names = asText([type, code]);
  return {
    message: describeError(error),
    statusCode: given ?? STATUSES.find(([name]) => name.test(names))?.[1],
    responseBody: names,
  };
}
