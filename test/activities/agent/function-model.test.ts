import { expect, test } from 'vitest';
import { z } from 'zod';
import { scriptedModel } from '../../../app/testing/index.ts';
import { action, agent, flow, functionModel, type ModelState, Refused, tool } from '../../../src/index.ts';
import { amounts, desk, refund, world } from '../../support/desk.ts';
import { useStage } from '../../support/stage.ts';

const stage = useStage();

const inputSchema = z.object({});
const long = tool({ name: 'long', description: 'Long', inputSchema, execute: () => `${'x'.repeat(100_000)} end` });
const shut = tool({ name: 'shut', description: 'Shut', inputSchema, execute: () => Promise.reject(new Refused('No')) });
const secret = tool({ name: 'secret', description: 'Unlisted', inputSchema, execute: () => 'seen' });
const write = action({ name: 'write', description: 'Write', inputSchema, execute: () => 'done', undo: 'never' });

function deploy(models: Pick<Parameters<typeof agent>[0], 'model' | 'fallback' | 'limits'>) {
  const tools = [long, shut, secret, write];
  const reader = agent({ name: 'reader', instructions: '', tools, outputSchema: z.string(), ...models });
  return stage.deploy({
    flows: [flow({ name: 'read', steps: { reader }, start: 'reader' })],
    policy: { agents: { reader: { allow: ['long', 'shut', 'write'] } } },
  });
}

const finish = (quote: string) => ({
  call: 'finish',
  input: { output: 'ok', confidence: 1, basis: [{ source: 'long', quote }] },
});

test('a function model gets whole results in the order of its calls, answers to the policy, and spends no tokens', async () => {
  const states: ModelState[] = [];
  const reply = (state: ModelState) =>
    states.push(state) === 1 ? [{ call: 'long' }, { call: 'shut' }, { call: 'secret' }] : finish('x end');
  await deploy({ model: functionModel({ name: 'rules', reply }), limits: { tokens: 1 } });

  expect(await stage.run({ about: 'this' }, { readOnly: true })).toMatchObject({ status: 'completed', output: 'ok' });
  expect(states[1]).toMatchObject({
    input: { about: 'this' },
    runInput: { about: 'this' },
    tools: ['long', 'shut', 'finish', 'escalate'],
    results: [
      { name: 'long', ok: true, output: `${'x'.repeat(100_000)} end` },
      { name: 'shut', ok: false, error: { code: 'refused' } },
      { name: 'secret', ok: false, error: { code: 'not_allowed' } },
    ],
  });
});

test('as a fallback, a function model sees what the model before it read, and its quotes are checked too', async () => {
  const model = scriptedModel([{ call: 'long' }]);
  const reply = ({ results }: ModelState) => finish(results.length === 1 ? 'made up' : 'x end');
  await deploy({ model, fallback: functionModel({ name: 'rules', reply }) });

  const run = await stage.run();
  expect(run.status).toBe('completed');
  const results = (await stage.trace(run.id, 'call-result')).map(({ data }) => [data.name, data.ok]);
  expect(results).toEqual([
    ['long', true],
    ['finish', false],
    ['finish', true],
  ]);
  expect((await stage.trace(run.id, 'model-switch'))[0]?.data.to).toBe('function/rules');
  expect(Object.getOwnPropertySymbols(model.requests[0])).toEqual([]);
});

test.each([
  ['throws', () => Promise.reject(new Error('A bug.')), 'A bug.'],
  ['returns nothing', () => undefined as never, 'empty'],
])('a function model that %s goes to a person', async (_, reply, said) => {
  await deploy({ model: functionModel({ name: 'rules', reply }), limits: { attempts: 1 } });
  expect((await stage.review(await stage.start())).title).toContain(said);
});

test('a function model does not write past a message that it cannot read, until a person lets it', async () => {
  const shop = world();
  const pay = { call: 'refund', input: { orderId: 'A1', amount: 20 } };
  const reply = ({ results }: ModelState) => (results.length === 0 ? pay : 'Done.');
  await stage.deploy(desk({ model: functionModel({ name: 'rules', reply }), tools: [refund(shop)] }).config);
  await stage.stopWorker();
  const id = await stage.start('Refund 20 on A1.');
  await stage.client.runs.send(id, { text: 'Stop, I found it.' });
  await stage.startWorker();

  expect((await stage.review(id)).title).toContain('"Stop, I found it."');
  expect(amounts(shop)).toEqual([]);
  await stage.decide(id, 'answer', { reason: 'Pay all the same.' });
  expect(amounts(shop)).toEqual([20]);
});

test('wrong use of a function model is refused with its cause', async () => {
  expect(() => functionModel({ name: 'rules' } as never)).toThrow(/reply/);
  const model = functionModel({ name: 'rules', reply: () => 'Hello' });
  await expect(model.doGenerate({ prompt: [] } as never)).rejects.toThrow('was not called by an agent');
});
