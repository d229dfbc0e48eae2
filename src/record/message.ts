import type { Carried, Trail } from '../values/carried.ts';
import type { Json } from '../values/json.ts';

/** A quote that the runtime has found in the journal entry that it names. */
export interface Citation {
  entry: string;
  /** `input`, or the name of the tool. */
  source: string;
  quote: string;
  /** Whose words they are. What an `agent` wrote in its message is no evidence of anything. */
  origin: 'user' | 'reviewer' | 'agent' | 'tool';
  /** The text on each side, since half a sentence can say the opposite of the whole. */
  context?: { before: string; after: string };
  /** Set if the quote is from a record that its tool's `dated` has marked. */
  outdated?: string;
}

/** What one step hands to the next. */
export interface Message {
  version: 1;
  from: string;
  to: string;
  /**
   * `request`: the run's input. `proposal`: what an agent or function says, with nothing done on its word.
   * `done`: receipts, which only the runtime writes, from the ledger. `question`: a reply that waits for the user, or first for a verifier.
   * `answer`: what a reviewer said. `call`: what an agent asks of one that is among its tools.
   * `event`: the payload of an event from outside, or the time-out of its wait.
   */
  kind: 'request' | 'proposal' | 'done' | 'question' | 'answer' | 'call' | 'event';
  payload: Json;
  confidence: number;
  basis: Citation[];
  /** @internal Of the payload. */
  '~trail'?: Trail;
}

/** How much an agent is shown of what has happened without it. */
export const HISTORIES = ['none', 'messages', 'conversation', 'everything'] as const;
export type History = (typeof HISTORIES)[number];

export function message(fields: Omit<Message, 'version' | 'confidence' | 'basis'> & Partial<Message>): Message {
  const { from, to, kind, payload, confidence = 0, basis = [] } = fields;
  return { version: 1, from, to, kind, payload, confidence, basis, '~trail': fields['~trail'] };
}

/** @internal */
export function payloadOf(sent: Message): Carried {
  return { json: sent.payload, trail: sent['~trail'] };
}

/** @internal */
export function asPayload({ json, trail }: Carried): Pick<Message, 'payload' | '~trail'> {
  return { payload: json, '~trail': trail };
}

/** @internal Steps that every flow has. No user's step can take these names. */
export const BUILT_IN_STEPS = { done: '$done', commit: '$commit', human: '$human' } as const;

/** @internal The step of a `to.wait`. A flow may have a step of its own named `wait`. */
export const WAIT_STEP = '$wait';
