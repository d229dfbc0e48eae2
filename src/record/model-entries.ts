// The part of the journal's format that tells of requests to models. Old shapes have to stay readable here too.
import type { Failure } from '../errors/errors.ts';
import type { FailureCharge, Priced, Tokens } from '../models/cost.ts';
import type { Json } from '../values/json.ts';

export interface ToolCall {
  /** Unique in the agent's transcript, whatever the provider sent. */
  id: string;
  name: string;
  /** As the model wrote them, unless `readAs` says otherwise. */
  arguments: string;
  /** What was read in another way than it was written, such as `amount as a number, not text`. */
  readAs?: string[];
  /** The model was asked for JSON, and this is its answer. */
  fromText?: true;
}

/** `metadata` is what the provider needs back on later turns, such as the signature of its reasoning. */
export type ReplyPart = { metadata?: Json } & (
  | { type: 'text'; text: string }
  /** `fromText`: the model wrote it between tags in its text. */
  | { type: 'reasoning'; text: string; fromText?: true }
  | ({ type: 'tool-call' } & ToolCall)
);

export interface ModelReply extends Priced {
  model: string;
  /** Set if it had no free choice: it had to make a `call`, or had no tools and was to answer in `json` or `words`. */
  askedFor?: 'call' | 'json' | 'words';
  /** The fingerprint of the tools and the prompt that it answers. */
  prompt?: string;
  parts: ReplyPart[];
  finishReason: string;
  tokens: Tokens;
  /** The provider left a count out, so it comes from the length of the text. */
  tokensEstimated?: true;
  /** It came from a recording, and the model was not asked. Its tokens are those of that day, and its cost is 0. */
  replayed?: true;
  durationMs: number;
  /** What else it held, which Belay does not act on: a search that the provider ran, a source, a file that it made. */
  extras?: Json[];
  /** Why nothing in this reply may be acted on. */
  problem?: Failure;
}

/** What Belay adds to a request of its own accord, and can do without. */
export type RequestOption = 'responseFormat' | 'toolChoice' | 'maxOutputTokens';

export interface ModelFailure extends FailureCharge {
  model: string;
  error: Failure;
  /** `retry` the same request, `shrink` it, `tell` the model what it did wrong, or `give-up` on this model. */
  handling: 'retry' | 'shrink' | 'tell' | 'give-up';
  retryAt?: string;
  /** After `shrink`: the size that this model's prompts are kept to from now on. */
  maxTokens?: number;
  /** What this model's requests go without from now on, since the provider has refused it. */
  without?: RequestOption[];
  /** A recording stood in for the model, which was not asked. */
  replayed?: true;
  durationMs: number;
}

/** How one request was made to fit. Tokens are estimated. */
export interface Trimming {
  tokens: number;
  maxTokens: number;
  leftOut: { turns: number; messages: number };
  /** The entry from which on nothing was left out. */
  keptFrom?: string;
  /** The most that was shown of a result of the last turn, and of the turns before it. */
  shownChars: { latest: number; earlier: number };
}
