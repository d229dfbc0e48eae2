import { spawnSync } from 'node:child_process';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { loadDeployment } from '../../../app/process/load-config.ts';
import { scriptedModel } from '../../../app/testing/index.ts';
import { packageFile } from '../../../src/files/package.ts';
import { agent, each, flow } from '../../../src/index.ts';
import { parseDuration } from '../../../src/time/duration.ts';
import { getOrder, refund, world } from '../../support/desk.ts';

const shop = world();
const member = (options = {}) => agent({ name: 'a', model: scriptedModel([]), instructions: '', ...options });
const single = (options = {}) => flow({ name: 'f', steps: { a: member() }, start: 'a', ...options });

test('a wrong hand-off is a compile error against the published types, and a right one is not', () => {
  const compiler = [packageFile('node_modules/typescript/bin/tsc'), '-p', packageFile('test/src/define')];
  expect(spawnSync(process.execPath, compiler, { encoding: 'utf8' })).toMatchObject({ status: 0, stdout: '' });
});

test.each([
  [() => refund(shop, { undo: undefined }), "undo must be 'never'"],
  [() => refund(shop, { ifUnkown: 'retry' }), 'Did you mean "ifUnknown"?'],
  [() => refund(shop, { ifUnknown: { lookUp() {}, settleWithin: '1m' } }), 'Did you mean "settlesWithin"?'],
  [() => refund(shop, { ifUnknown: 'retry', keyLifetime: '10s' }), 'keyLifetime must be longer than timeout'],
  [() => refund(shop, { timeout: '30 secnods' }), 'timeout is "30 secnods"'],
  [() => refund(shop, { name: 'finish' }), 'built-in tool'],
  [() => getOrder(shop, { name: 'get order' }), 'is no name'],
  [() => getOrder(shop, { inputSchema: z.string() }), 'z.object()'],
  [() => getOrder(shop, { inputSchema: { type: 'object' } }), 'zod 4 schema'],
  [() => member({ model: 'gpt-4o' }), 'AI SDK provider models'],
  [() => member({ tools: [refund(shop)], proposes: [refund(shop)] }), 'listed twice'],
  [() => member({ proposes: [getOrder(shop)] }), 'must be an action()'],
  [() => member({ limits: { turns: 0 } }), 'limits.turns'],
  [() => member({ settings: { maxTokens: 100 } }), 'no option "settings.maxTokens"'],
  [() => single({ start: 'b' }), 'there is no step "b"'],
  [() => single({ steps: { a: member(), done() {} } }), 'to.done is built in'],
  [() => each(each(member())), 'an agent or a function'],
])('a wrong definition is refused at once: %# %s', (define, cause) => {
  expect(define).toThrow(
    expect.objectContaining({ code: 'invalid_definition', message: expect.stringContaining(cause) }),
  );
});

test.each([
  [[single(), single()], 'Two flows'],
  [
    [single({ steps: { a: member({ tools: [refund(shop)] }), b: member({ name: 'b', tools: [refund(shop)] }) } })],
    'two definitions named "refund"',
  ],
  [
    [
      single({ steps: { a: member({ name: 'refund' }) } }),
      single({ name: 'g', steps: { a: member({ tools: [refund(shop)] }) } }),
    ],
    'an agent and a tool',
  ],
])('names that clash are refused: %#', async (flows, cause) => {
  await expect(loadDeployment({ flows })).rejects.toThrow(cause);
});

test.each([
  ['4h', 14_400_000],
  [' 4 Hours ', 14_400_000],
  ['1h 30m', 5_400_000],
  ['1.5 min', 90_000],
  [250, 250],
  ...['4', '4 huors', '-4h', '1,5h', '4h!', '2M', '11 years', '', Number.NaN].map((text) => [text, undefined]),
])('the duration %j is %s ms', (duration, ms) => {
  expect(parseDuration(duration)).toBe(ms);
});
