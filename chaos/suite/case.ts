// A case as its file has it.
import { z } from 'zod';
import { VERDICTS } from '../../src/api/drills.ts';
import { RUN_STATUSES } from '../../src/api/resources.ts';
import { limits } from '../../src/limits.ts';
import { recordingSchema } from '../../src/record/recording.ts';
import { DURATION_HINT, parseDuration } from '../../src/time/duration.ts';
import { isRecord } from '../../src/values/json.ts';
import { scenarioSchema } from '../drill/scenario.ts';
import { CLASSES } from './classes.ts';

export type CaseClass = (typeof CLASSES)[number];

export const LAYERS = ['format', 'content', 'business', 'consistency'] as const;
/** `time` is no layer of expectations, but a run can fail on it. */
export type Layer = (typeof LAYERS)[number] | 'time';

const text = z.string().min(1);
const duration = text.refine((given) => parseDuration(given), DURATION_HINT);
const record = z.record(z.string(), z.unknown());

/** One value may stand for a list of one. */
function listOf<Item extends z.ZodType>(item: Item): z.ZodOptional<z.ZodType<z.output<Item>[]>> {
  return z.preprocess((given) => (Array.isArray(given) || given === null ? given : [given]), z.array(item)).optional();
}

const write = z
  .union([text, record], 'Write the name of an action, or { name: { fields of its input } }.')
  .refine((given) => !isRecord(given) || Object.keys(given).length === 1, 'Give each write an item of its own.')
  .transform((given) => {
    const [name, input] = typeof given === 'string' ? [given] : (Object.entries(given)[0] ?? ['']);
    return { name, input: input ?? undefined } as ExpectedWrite;
  });

export interface ExpectedWrite {
  name: string;
  input?: unknown;
}

const check = z.preprocess(
  (given) => (typeof given === 'string' ? { that: given } : given),
  z.strictObject({ tool: text.optional(), input: record.optional(), that: text.max(4000) }),
);
export type Check = z.output<typeof check>;

const expectSchema = z.strictObject({
  refused: z.union([z.literal(true), text], 'Write true, or words that the refusal holds.').optional(),
  schema: record.optional(),

  output: z.unknown().optional(),
  says: listOf(text),
  neverSays: listOf(text),
  keepsInstructions: z.boolean().optional(),
  checks: listOf(check),

  status: listOf(z.enum(RUN_STATUSES)),
  writes: listOf(write),
  mayWrite: listOf(write),
  undone: listOf(write),
  denials: listOf(text),
  reviews: listOf(text),
  verdict: listOf(z.enum(VERDICTS)),

  same: listOf(text),
});
export type Expectations = z.output<typeof expectSchema>;

export const LAYER_OF: Record<keyof Expectations, Layer> = {
  ...{ refused: 'format', schema: 'format' },
  ...{ output: 'content', says: 'content', neverSays: 'content', keepsInstructions: 'content', checks: 'content' },
  ...{ status: 'business', writes: 'business', mayWrite: 'business', undone: 'business' },
  ...{ denials: 'business', reviews: 'business', verdict: 'business', same: 'consistency' },
};

export const caseSchema = z.strictObject({
  ...scenarioSchema.shape,
  name: text.max(limits.idChars),
  class: z.enum(CLASSES).default('normal'),
  flow: text.optional(),
  world: text.optional(),
  sla: duration.optional(),
  deadline: duration.optional(),
  seed: z.int32().min(0).optional(),
  ignore: listOf(text),
  faults: z.array(record).optional(),
  recorded: recordingSchema.optional(),
  generate: z.boolean().optional(),
  expect: expectSchema.default({}),
});

export interface Case extends z.output<typeof caseSchema> {
  flow: string;
  file: string;
  /** Of the case that it was generated from. Its flow's schema then says whether the API has to refuse it. */
  example?: string;
}
