// A model's replies, as a recording holds them and as a drill's runner and its workers exchange them.
import { z } from 'zod';
import { branchLabels } from '../record/branches.ts';
import { fingerprint } from '../values/json.ts';

/** Failures that the same request would meet again. What the agent asks next depends on them, so they are recorded. */
export const LASTING = ['model_refused', 'model_bad_request', 'model_output_invalid', 'context_overflow'] as const;

export const NO_REPLY = 'The recording holds no reply';

const tokens = z.int().min(0).optional();

const questionFields = {
  /** Or the memory, for an embedding. */
  agent: z.string(),
  model: z.string(),
  /** `strand/visit/turn`, where it was first asked. */
  at: z.string().optional(),
  /** From 2, for a request that its strand has made before. */
  nth: z.int().min(2).optional(),
  /** A `label:hash` for each part of it, so that a recording holds no prompt and can still say which part has changed. */
  request: z.string(),
};

export const questionSchema = z.strictObject(questionFields);
export type Question = z.output<typeof questionSchema>;

const part = z.union([
  z.strictObject({ text: z.string() }),
  z.strictObject({ thought: z.string() }),
  z.strictObject({ call: z.string(), input: z.string() }),
]);
export type AnswerPart = z.output<typeof part>;

export const answerSchema = z.union(
  [
    z.strictObject({
      parts: z.array(part),
      finishReason: z.string(),
      tokens: z.strictObject({ input: tokens, output: tokens, reasoning: tokens }),
    }),
    z.strictObject({ error: z.enum(LASTING), message: z.string(), handling: z.enum(['shrink', 'tell', 'give-up']) }),
    z.strictObject({ vector: z.base64() }),
  ],
  'A reply has parts, finishReason and tokens; or an error; or a vector.',
);
export type Answer = z.output<typeof answerSchema>;

export const exchangeSchema = z.strictObject({ ...questionFields, reply: answerSchema });
export type Exchange = z.output<typeof exchangeSchema>;

export const USE_STATUSES = ['replayed', 'asked', 'missing'] as const;

/** What came of one request of a run. `output` is set if the model was asked, and gave something to record. */
export interface Use {
  status: (typeof USE_STATUSES)[number];
  input: Question;
  output?: Answer;
}

/** Without the visit and the turn, which a fault can shift. Branches that are asked the same each get a reply of their own. */
export function keyOf({ agent, model, at = '', nth, request }: Question): string {
  return fingerprint([agent, model, branchLabels(strandOf(at)), nth ?? 1, request]);
}

export function strandOf(at: string): string {
  return at.split('/').slice(0, -2).join('/');
}

const HASH_CHARS = 12;

export function digestOf(parts: [label: string, text: string][]): string {
  return parts.map(([label, text]) => `${label}:${fingerprint(text).slice(0, HASH_CHARS)}`).join(' ');
}
