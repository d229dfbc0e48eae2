import { expect, test } from 'vitest';
import { z } from 'zod';
import { checkRead, isMessage, showsNothing } from '../../../runtime/invoke/failure-signs.ts';

const read = (schema, returned) => checkRead(schema, returned, 'The result');
const loose = z.object({ id: z.string().optional(), steps: z.array(z.string()).default([]) });

test.each([
  [{ error: 'invalid_token', message: 'Expired.' }, 'has "error"'],
  [{ errors: [{ message: 'No.' }], data: null }, 'has "errors"'],
  [{ ok: false }, 'has "ok": false'],
  [{ statusCode: 503 }, 'has the statusCode 503'],
])('%j is no empty result', async (returned, sign) => {
  const message = `The result ${sign} and no field of its schema.`;
  await expect(read(loose, returned)).rejects.toMatchObject({ code: 'result_invalid', message });
});

test.each([
  ['an empty result', loose, { error: null }, { steps: [] }],
  ['a record that holds an error', loose, { id: 'J1', error: 'Disk full.' }, { id: 'J1', steps: [] }],
  ['a record in a failed state', loose, { name: 'backup', state: 'failed' }, { steps: [] }],
  ['a field that is as its default', z.object({ ok: z.boolean().default(false) }), { ok: false }, { ok: false }],
  [
    'an error that is read',
    z.object({ error: z.string().optional() }).transform(({ error }) => !error),
    { error: 'No.' },
    false,
  ],
  ['an error with no schema to hide it', undefined, { error: 'No.' }, { error: 'No.' }],
])('%s is data', async (_, schema, returned, value) => {
  expect(await read(schema, returned)).toEqual(value);
});

test.each([
  ...['', ' ', 0, {}, { found: false }, { count: 0, refund: null }, '[]', 'null', '{"status":"ok","data":[]}'].map(
    (answer) => [answer, true],
  ),
  [{ command: 'SELECT', rowCount: 0, rows: [] }, true],
  ...[
    're_1',
    { id: 'cart_1', items: [] },
    7,
    true,
    { id: 're_1', errors: [] },
    { data: [{ id: 're_1' }] },
    [{ id: 're_1' }],
    new Date(1),
    { at: new Date(1) },
  ].map((answer) => [answer, false]),
])('a look-up that returns %j has shown nothing: %s', (answer, isEmpty) => {
  expect(showsNothing(answer)).toBe(isEmpty);
});

test.each([
  ...['No such refund', 'The request timed out.', 'Refund found', 'None', 'NOT_FOUND', 'timeout.\n'].map((text) => [
    text,
    true,
  ]),
  ...['re_1', 'note-12', 're_1\n', '{ "id": "re_1" }', { note: 'Paid in full' }, true].map((answer) => [answer, false]),
])('a look-up that returns %j has given a message: %s', (answer, expected) => {
  expect(isMessage(answer)).toBe(expected);
});
