import { anthropic } from '@ai-sdk/anthropic';
import { dynamicTool, jsonSchema, tool as sdkTool, zodSchema } from 'ai';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import * as mini from 'zod/mini';
import { z as z3 } from 'zod/v3';
import { aiSdkAction, aiSdkTool, planOf } from '../../../src/index.ts';
import { check } from '../../../src/values/schema.ts';
import { statuses } from '../../support/desk.ts';
import { useStage } from '../../support/stage.ts';
import { failed, offerOn } from './offer.ts';

const stage = useStage();
const offer = offerOn(stage);

describe('a tool of the AI SDK', () => {
  const city = z.object({ city: z.string() });
  const cityJson = { type: 'object', properties: { city: { type: 'string' } }, required: ['city'] };
  const weather = (more = {}) => sdkTool({ inputSchema: city, execute: (input) => input.city, ...more });
  const validate = (value) =>
    typeof value.city === 'string' ? { success: true, value } : { success: false, error: new Error('city is no text') };

  test('is shown and checked by its schema, of whatever kind', async () => {
    const schemas = Object.entries({
      zod: city,
      mini: mini.object({ city: mini.string() }),
      three: zodSchema(z3.object({ city: z3.string() })),
      json: jsonSchema(cityJson),
      validated: jsonSchema(() => cityJson, { validate }),
      lazy: () => zodSchema(city),
      standard: { '~standard': city['~standard'] },
    });
    const ask = await offer(schemas.map(([name, inputSchema]) => aiSdkTool(weather({ inputSchema }), { name })));
    const { offered, shown } = await ask(...schemas.flatMap(([name]) => ['Oslo', 5].map((city) => [name, { city }])));
    expect(offered.slice(0, -1)).toMatchObject(schemas.map(() => ({ inputSchema: cityJson })));
    expect(shown).toEqual(schemas.flatMap(() => [{ type: 'text', value: 'Oslo' }, failed('Wrong arguments: city')]));
  });

  test('refuses a nested field that its schema would drop, and takes null for a field left out', async () => {
    const inputSchema = zodSchema(z3.object({ to: z3.object({ city: z3.string(), floor: z3.number().optional() }) }));
    const ask = await offer([aiSdkTool(weather({ inputSchema, execute: (input) => input }), { name: 'send' })]);
    const { shown } = await ask(
      ['send', { to: { city: 'Oslo', flor: 2 } }],
      ['send', { to: { city: 'Oslo', floor: null } }],
    );
    expect(shown).toEqual([
      failed('to.flor: there is no such field'),
      { type: 'json', value: { to: { city: 'Oslo' } } },
    ]);
  });

  test('gives its last yield, as toModelOutput shows it, and no error as data', async () => {
    async function* execute() {
      yield 'loading';
      yield 'sunny';
    }
    const tools = {
      yields: dynamicTool({ inputSchema: city, execute }),
      shaped: weather({ toModelOutput: ({ output }) => ({ type: 'text', value: output[0] }) }),
      erring: weather({ toModelOutput: () => ({ type: 'error-text', value: 'No station' }) }),
      broken: weather({ outputSchema: jsonSchema({ type: 'number' }) }),
    };
    const ask = await offer(Object.entries(tools).map(([name, source]) => aiSdkTool(source, { name, attempts: 1 })));
    const { shown } = await ask(...Object.keys(tools).map((name) => [name, { city: 'Oslo' }]));
    expect(shown).toMatchObject([{ value: 'sunny' }, { value: 'O' }, failed('No station'), failed('result_invalid')]);
  });

  test('writes through the gate, with needsApproval as a review and toolCallId as the key', async () => {
    const paid = [];
    const source = sdkTool({
      inputSchema: zodSchema(z.object({ amount: z.number() })),
      needsApproval: async ({ amount }) => amount > 100,
      execute({ amount }, { toolCallId }) {
        if (amount < 3) throw new Error(amount === 1 ? 'Declined' : 'Reset');
        return paid.push([amount, toolCallId]);
      },
    });
    const pay = aiSdkAction(source, { name: 'pay', undo: 'never', refusedIf: ({ message }) => message === 'Declined' });
    const ask = await offer([pay]);
    const { run } = await ask(...[1, 5, 2].map((amount) => ['pay', { amount }]));
    expect(statuses(run)).toEqual(['refused', 'applied', 'unknown']);
    const { run: large } = await ask(['pay', { amount: 500 }]);
    expect(paid).toEqual([[5, run.actions[1].id]]);
    await stage.decide(large.id, 'approve');
    expect(paid[1]).toEqual([500, large.actions[0].id]);
    expect(await check(planOf([pay]), [{ action: 'pay', input: { amount: 'all' } }])).toMatchObject({ ok: false });
  });

  test.each([
    [weather({ execute: undefined }), 'has no execute'],
    [anthropic.tools.webSearch_20250305(), 'would pass no gate'],
    [weather({ needsApproval: true }), 'Wrap it with aiSdkAction'],
    [weather({ inputSchema: z3.object({}) }), 'Wrap the schema in zodSchema()'],
    [weather({ inputSchema: jsonSchema(Promise.resolve(cityJson)) }), 'is a promise'],
    [weather({ inputSchema: cityJson }), 'Wrap a JSON Schema in jsonSchema()'],
    [undefined, 'must be a tool() of the AI SDK'],
  ])('that cannot be wrapped says why: %#', (source, words) => {
    expect(() => aiSdkTool(source, { name: 'weather' })).toThrow(words);
  });

  test('that hides its output from the model is no action', () => {
    const source = weather({ toModelOutput: () => ({ type: 'text', value: '' }) });
    expect(() => aiSdkAction(source, { name: 'pay', undo: 'never' })).toThrow('the whole receipt');
  });
});
