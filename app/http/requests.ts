// What requests may hold. Objects are strict, since a misspelt "readOnly" must not start a run that writes.

import type { HonoRequest } from 'hono';
import { z } from 'zod';
import { actorSchema as actor, idSchema as id, nameSchema as name } from '../../src/api/identity.ts';
import {
  ACTION_STATUSES,
  DECISIONS,
  REVIEW_KINDS,
  REVIEW_STATUSES,
  RUN_MODES,
  RUN_STATUSES,
} from '../../src/api/resources.ts';
import { WATCHED_FILTERS } from '../../src/api/watching.ts';
import { errorCodes } from '../../src/errors/codes.ts';
import { BelayError, describeError } from '../../src/errors/errors.ts';
import { file } from '../../src/files/file.ts';
import { filePartsIn } from '../../src/files/parts.ts';
import { limits } from '../../src/limits.ts';
import { roundingIn } from '../../src/values/exact-numbers.ts';
import { toJson } from '../../src/values/json.ts';
import { check } from '../../src/values/schema.ts';
import { cleanText } from '../../src/values/text.ts';

const DRAINED_BYTES = 64 * limits.requestBytes;

const page = z.strictObject({
  after: z
    .string()
    .regex(/^\d{1,18}$/, 'It must be the "next" of an earlier page')
    .optional(),
  limit: z.coerce.number().int().min(1).max(limits.pageItems).default(limits.pageItems),
});

const time = z
  .union([z.iso.date(), z.iso.datetime({ offset: true })], 'It must be a date, or a time with its zone, in ISO form')
  .transform((text) => new Date(text));

export const waitMs = z.coerce.number().int().min(0).max(limits.runWaitMs);

const watched = z
  .enum(WATCHED_FILTERS)
  .optional()
  .describe('What watched rules and guards would have done. "stopped" is "review" or "deny".');

export const bodies = {
  start: z.strictObject({
    flow: name,
    input: z.unknown().default(null),
    id: id.optional(),
    actor: actor.optional(),
    subject: id.optional(),
    readOnly: z.boolean().optional(),
  }),
  message: z
    .strictObject({ text: z.string().optional(), files: z.array(file()).optional(), id: id.optional() })
    .refine(({ text = '', files = [] }) => /\S/.test(text) || files.length > 0, {
      path: ['text'],
      error: 'It is empty',
    }),
  cancel: z.strictObject({ undo: z.boolean().optional() }),
  retryRuns: page
    .extend({
      ids: z.array(id).min(1).max(limits.pageItems).optional().describe('Only these runs.'),
      flow: name.optional(),
      code: z.enum(Object.keys(errorCodes)).optional().describe("Of the run's error."),
      subject: name.optional(),
      tenant: name.optional(),
      since: time.optional().describe('When the run failed.'),
      until: time.optional(),
      dryRun: z.boolean().optional(),
    })
    .refine(
      ({ ids, flow, code, subject, since, until }) => ids ?? flow ?? code ?? subject ?? since ?? until,
      'It must narrow the runs by ids, flow, code, subject, since or until',
    ),
  claim: z.strictObject({ takeOver: z.boolean().optional() }),
  undoRun: z.strictObject({ action: name.optional() }),
  eraseSubject: z.strictObject({ tenant: name.optional() }),
  undoSubject: z.strictObject({ action: name.optional(), tenant: name.optional() }),
  decision: z.strictObject({
    decision: z.enum(DECISIONS),
    input: z.unknown().optional(),
    output: z.unknown().optional(),
    reason: z.string().max(limits.reasonChars).optional(),
    messagesSeen: z.int().min(0).optional(),
    onBehalfOf: z.string().max(limits.idChars).optional(),
    standIn: z
      .int()
      .min(1)
      .max(100)
      .optional()
      .describe('On your own run of a drill: which of several reviewers you play.'),
  }),
};

export const queries = {
  page,
  run: z.strictObject({
    waitMs: waitMs.optional().describe('Wait up to this long for the run to close, or to wait for someone.'),
  }),
  action: z.strictObject({ waitMs: waitMs.optional().describe('Wait up to this long for it to end.') }),
  trace: page.extend({
    kinds: name
      .transform((list) => list.split(','))
      .optional()
      .describe('Only entries of these kinds, with commas between them.'),
  }),
  runs: page.extend({
    flow: name.optional(),
    subject: name.optional(),
    status: z.enum(RUN_STATUSES).optional(),
    mode: z.enum(RUN_MODES).default('live'),
    variant: name.optional(),
    conversationOf: id.optional().describe("The run of an outside agent's call. Only the calls of its conversation."),
    reads: z
      .stringbool()
      .optional()
      .describe("false leaves out the reads of outside agents that need nobody's attention."),
    watched,
    code: name.optional().describe("Of the run's error."),
    q: name
      .optional()
      .describe("Words of the id, the subject, the actor, the input, the user's messages or the writes."),
  }),
  actions: page.extend({
    run: name.optional(),
    subject: name.optional(),
    name: name.optional(),
    status: z.enum(ACTION_STATUSES).optional(),
    undoable: z.stringbool().optional(),
    since: time.optional().describe('When it was asked for.'),
    watched,
    check: name.optional().describe('Those that this watched rule or guard would have stopped.'),
    q: name.optional().describe("Words of the title or the input, or of the run's id, subject, actor or input."),
  }),
  reviews: page.extend({
    run: name.optional(),
    status: z.enum(REVIEW_STATUSES).optional(),
    kind: z.enum(REVIEW_KINDS).optional(),
    by: name.optional().describe('The role.'),
    action: name.optional(),
    flow: name.optional(),
    cause: name.optional().describe('A rule, a guard or an error code that opened it, or "outage" for any outage.'),
    claimed: z.enum(['me', 'none']).optional(),
    q: name
      .optional()
      .describe("Part of the title, or words of the input or of the run's id, subject, actor or input."),
    sort: z.enum(['oldest', 'newest', 'deadline']).default('oldest'),
  }),
  decisions: page.extend({
    since: time.optional(),
    until: time.optional(),
    format: z.enum(['json', 'csv']).default('json'),
  }),
};

/** No body at all counts as `{}`. */
export async function readBody<T>(request: HonoRequest, schema: z.ZodType<T>, takesFiles = false): Promise<T> {
  const maxBytes = takesFiles ? limits.requestWithFilesBytes : limits.requestBytes;
  const bytes = await readBytes(request, maxBytes);
  let body: unknown;
  let text: string;
  try {
    text = new TextDecoder('utf-8', { fatal: true }).decode(bytes);
    body = text.trim() === '' ? {} : JSON.parse(text);
  } catch (error) {
    throw new BelayError('malformed_request', `The body is not JSON: ${describeError(error)}`);
  }
  const inFiles = (): number =>
    filePartsIn(body).reduce((sum, { data }) => sum + (typeof data === 'string' ? data.length : 0), 0);
  if (bytes.length > limits.requestBytes && bytes.length - inFiles() > limits.requestBytes) {
    throw new BelayError('too_large', `Files aside, the body is over the limit of ${limits.requestBytes} bytes.`);
  }
  const rounding = roundingIn(text);
  if (rounding) throw new BelayError('invalid_request', `${rounding}.`);
  return valid(schema, toJson(body, 'The body', { maxBytes: limits.requestWithFilesBytes }));
}

/** An oversized body is read on and dropped, up to a point: a client that is cut off mid-send never sees the answer. */
export async function readBytes({ raw }: HonoRequest, maxBytes: number): Promise<Buffer> {
  const chunks: Uint8Array[] = [];
  let bytes = 0;
  for await (const chunk of (raw.body ?? []) as AsyncIterable<Uint8Array>) {
    bytes += chunk.length;
    if (bytes <= maxBytes) chunks.push(chunk);
    else if (bytes > DRAINED_BYTES) break;
  }
  if (bytes <= maxBytes) return Buffer.concat(chunks);
  throw new BelayError('too_large', `The body is over the limit of ${maxBytes} bytes.`);
}

/** An empty parameter counts as left out. */
export function readQuery<T>(request: HonoRequest, schema: z.ZodType<T>): Promise<T> {
  const given = Object.entries(request.query()).filter(([, value]) => value !== '');
  return valid(schema, toJson(Object.fromEntries(given), 'The query'));
}

export function readId(request: HonoRequest): string {
  return cleanText(request.param('id') ?? '');
}

/** The draft standard quotes the key, and most clients do not. */
export function readIdempotencyKey(request: HonoRequest): Promise<string | undefined> {
  const key = request.header('idempotency-key')?.replace(/^"(.*)"$/, '$1');
  return valid(z.string().min(1).max(255).optional(), key, 'Idempotency-Key');
}

async function valid<T>(schema: z.ZodType<T>, value: unknown, root?: string): Promise<T> {
  const checked = await check(schema, value, root);
  if (!checked.ok) throw new BelayError('invalid_request', checked.problem);
  return checked.value;
}
