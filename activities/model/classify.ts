import type { ErrorCode } from '../../src/errors/codes.ts';
import { BelayError, describeError, type Failure, failure } from '../../src/errors/errors.ts';
import type { ModelFailure } from '../../src/record/entries.ts';
import { backoffMs, MINUTE_MS, parseDuration, SECOND_MS } from '../../src/time/duration.ts';
import { isRecord } from '../../src/values/json.ts';

export interface Classified {
  error: Failure;
  handling: ModelFailure['handling'];
  /** How long the provider asked to be left alone. */
  retryAfterMs?: number;
}

/** One that was sorted when it was recorded. */
export class RecordedFailure extends Error {
  readonly classified: Classified;

  constructor(error: Failure, handling: Classified['handling']) {
    super(error.message);
    this.classified = { error, handling };
  }
}

const QUOTA = /insufficient_quota|exceeded your current quota|credit balance is too low|billing_hard_limit/i;
/** Gemini words every 429 as a spent quota. Only a daily one is, or one that the plan sets to nothing. */
const GOOGLE_LIMIT = /RESOURCE_EXHAUSTED/;
const LASTING_GOOGLE_LIMIT = /Per_?Day|limit: 0\b/i;
/** Gemini and xAI answer a wrong key with a 400. */
const WRONG_KEY = /API_KEY_INVALID|API key not valid|Incorrect API key provided/i;
const OVERFLOWS = [
  /context_length_exceeded|request[ _]too[ _]large/i, // OpenAI, Anthropic, Groq
  /context (window|length|size|limit)/i, // OpenAI, Anthropic, Mistral, llama.cpp, vLLM
  /(prompt|input) (is )?too long|too many (input tokens|total text bytes)/i, // Anthropic, Bedrock, Ollama
  /maximum number of tokens|input token count (is|\(?\d)/i, // Gemini
  /maximum (prompt|model) length/i, // xAI, vLLM
  /exceeded model token limit/i, // Kimi
  /reduce the length of the messages/i, // Groq
  /range of input length/i, // Qwen
];
/** The same request would fail again, though there is no 4xx: a package would not send it, or llama.cpp said 500. */
const NEVER_SENT = /^AI_(UnsupportedFunctionality|InvalidArgument|InvalidPrompt)Error$/;
const BAD_GRAMMAR = /failed to parse grammar|JSON schema conversion failed/i;

/** Sorts whatever a provider threw by what can be done about it. Never throws. */
export function classify(thrown: unknown, now: Date): Classified {
  if (thrown instanceof RecordedFailure) return thrown.classified;
  const { status, headers, body, name } = detailsOf(thrown);
  const said = describeError(thrown);
  const text = `${said} ${body}`;
  const sorted = (code: ErrorCode, handling: Classified['handling'], message = said): Classified => ({
    error: failure(code, status ? `HTTP ${status}: ${message}` : message),
    handling,
  });

  if (thrown instanceof BelayError) {
    const code = thrown.code === 'call_timeout' ? 'model_timeout' : thrown.code;
    return sorted(code, code === 'model_refused' || code === 'not_recorded' ? 'give-up' : 'retry');
  }
  // The provider's own words may repeat the key.
  if (status === 401 || status === 403 || (status === 400 && WRONG_KEY.test(text)))
    return sorted('model_unauthorized', 'give-up', 'The provider did not accept the API key.');
  if (name === 'AI_LoadAPIKeyError') return sorted('model_unauthorized', 'give-up');
  const isSpent = (GOOGLE_LIMIT.test(text) ? LASTING_GOOGLE_LIMIT : QUOTA).test(text);
  if (status === 402 || isSpent) return sorted('model_quota_spent', 'give-up');

  const isClientError = status !== undefined && status >= 400 && status < 500;
  const saysFinal = headers['x-should-retry'] === 'false';
  // A 429 that no wait can cure: this one request is larger than the whole limit.
  const outweighsLimit = status === 429 && saysFinal && /reduce the prompt/i.test(text);
  // An error within a stream may come with no status.
  const saysTooLong = (isClientError || status === undefined) && OVERFLOWS.some((wording) => wording.test(text));
  if (status === 413 || outweighsLimit || saysTooLong) return sorted('context_overflow', 'shrink');
  if (NEVER_SENT.test(name) || BAD_GRAMMAR.test(text)) return sorted('model_bad_request', 'give-up');
  if (isClientError && text.includes('tool_use_failed')) return sorted('model_output_invalid', 'tell');
  if (isClientError && ![408, 409, 425, 429].includes(status) && headers['x-should-retry'] !== 'true') {
    return sorted('model_bad_request', 'give-up');
  }

  const isGarbled =
    (status !== undefined && status < 300) || /^AI_(InvalidResponseData|TypeValidation|JSONParse)Error$/.test(name);
  const code = status === 429 ? 'model_rate_limited' : isGarbled ? 'model_protocol_error' : 'model_unavailable';
  // The cause of a garbled reply quotes the whole page.
  const message = isGarbled ? 'The answer was not a model reply.' : said;
  return { ...sorted(code, saysFinal ? 'give-up' : 'retry', message), retryAfterMs: retryAfterMs(headers, text, now) };
}

function detailsOf(thrown: unknown): { status?: number; headers: Record<string, string>; body: string; name: string } {
  try {
    const { statusCode, responseHeaders, responseBody, name } = thrown as Record<string, unknown>;
    const given = Object.entries(isRecord(responseHeaders) ? responseHeaders : {});
    return {
      status: typeof statusCode === 'number' ? statusCode : undefined,
      headers: Object.fromEntries(given.map(([header, value]) => [header.toLowerCase(), String(value).trim()])),
      body: typeof responseBody === 'string' ? responseBody.slice(0, 10_000) : '',
      name: typeof name === 'string' ? name : '',
    };
  } catch {
    return { headers: {}, body: '', name: '' };
  }
}

function retryAfterMs(headers: Record<string, string>, text: string, now: Date): number | undefined {
  const { 'retry-after-ms': inMs, 'retry-after': header } = headers;
  const isNumber = (value = ''): boolean => /^\d+(\.\d+)?$/.test(value);
  if (isNumber(inMs)) return Number(inMs);
  if (isNumber(header)) return Number(header) * SECOND_MS;
  const date = Date.parse(header ?? '');
  if (!Number.isNaN(date)) return Math.max(0, date - now.getTime());
  // Gemini's message has the exact wait, and comes before its `retryDelay`, which is rounded down.
  const inWords = /(?:(?:try again|retry) in |"retryDelay":\s*")((?:[\d.]+(?:ms|h|m|s))+)/i.exec(text)?.[1];
  return inWords === undefined ? undefined : parseDuration(inWords);
}

/** Each wait for a rate limit is this many times the one before, so that a short burst costs little. */
const GROWTH = 4;

/** How long to wait after a failed request. `failures`: in a row, this one included. `attempts`: the most there may be. */
export function retryWaitMs(
  { error, retryAfterMs }: Classified,
  { failures, attempts }: { failures: number; attempts: number },
): number {
  // With jitter, so that the runs which failed together do not come back together.
  const backoff = backoffMs(failures, 500) * (0.5 + Math.random() / 2);
  if (retryAfterMs !== undefined) return Math.max(retryAfterMs, backoff);
  if (error.code !== 'model_rate_limited' || failures >= attempts) return backoff;
  // Providers count by the minute, so the waits add up to one: 12 s and 48 s, with three attempts.
  const share = ((GROWTH - 1) * GROWTH ** (failures - attempts)) / (1 - GROWTH ** (1 - attempts));
  return Math.max(share * MINUTE_MS * (1 + Math.random() / 5), backoff);
}
