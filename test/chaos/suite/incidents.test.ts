import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { afterEach, expect, test, vi } from 'vitest';
import { z } from 'zod';
import { addCases } from '../../../app/cli/suite/add.ts';
import { Refused } from '../../../src/index.ts';
import { desk, email, getOrder, guardedRefund, largeRefund, world } from '../../support/desk.ts';
import { useStage } from '../../support/stage.ts';
import { missesOf, runFile, scratch } from './support.ts';

// Its worker does not allow chaos: a replay must be offline on any worker.
const stage = useStage();
afterEach(() => void (vi.unstubAllEnvs(), vi.restoreAllMocks()));

const CARD = '4000 0566 5566 5556';
const KEY = `sk-${'a1B2'.repeat(10)}`;

/** `outside` notes every call that leaves Belay. */
async function deploy({ rules = [largeRefund], amount = 6000, refuses = false } = {}) {
  const outside: string[] = [];
  const noting =
    (what, answer) =>
    (...args) => (outside.push(what), answer(...args));
  const tools = [
    getOrder(world(), {
      outputSchema: z.object({ total: z.number(), card: z.string() }),
      execute: noting('read', () => ({ total: 9000, card: CARD })),
    }),
    guardedRefund(world(), {
      snapshot: noting('snapshot', () => ({ refundable: 9000, card: CARD })),
      execute: noting('write', () => ({ refundId: 'rf-1', card: CARD })),
    }),
    email(world(), {
      execute: noting('write', () => (refuses ? Promise.reject(new Refused('Mailbox full')) : 'sent')),
    }),
  ];
  const turns = [
    { call: 'getOrder', input: '{"orderId": "A1"' },
    { call: 'getOrder', input: { orderId: 'A1' } },
    { call: 'refund', input: { orderId: 'A1', amount } },
    { call: 'email', input: { text: 'It is settled.' } },
    'Done.',
  ];
  const data = {
    getOrder: { fields: { public: ['total'] } },
    refund: { fields: { public: ['refundId'] }, snapshotFields: { public: ['refundable'] } },
  };
  const { config } = desk({ script: noting('model', (_, turn) => turns[turn]), tools, policy: { rules, data } });
  await stage.deploy(config);
  return { outside, config };
}

async function add(config, runs, options = {}) {
  const out = await scratch();
  vi.stubEnv('BELAY_TOKEN', stage.token);
  for (const stream of ['log', 'error']) vi.spyOn(console, stream).mockImplementation(() => {});
  await addCases(runs, { config, out, url: stage.api.url, dataDir: out, ...options });
  return (id: string) => join(out, `${id}.yaml`);
}

test('a stored run becomes a case without its hidden fields, and replays with nothing called', async () => {
  const { outside, config } = await deploy({ refuses: true });
  const { id } = await stage.run(`Refund it. My key is ${KEY}`);
  await stage.decide(id, 'edit', { input: { orderId: 'A1', amount: 4000 } });
  expect(JSON.stringify(await stage.closed(id))).toContain(CARD);
  expect(new Set(outside.splice(0))).toEqual(new Set(['model', 'read', 'snapshot', 'write']));

  const file = (await add(config, [id]))(id);
  const text = await readFile(file, 'utf8');
  expect(text).not.toMatch(new RegExp(`5566|${KEY}`));
  expect(text).toMatch(/writes:\s+- refund:\s+orderId: A1\s+amount: 4000\s+denials/);
  const [result] = await runFile(stage, file, { k: 2 });
  expect(missesOf(result)).toEqual([]);
  expect(outside).toEqual([]);

  // The gate is the real one, so a rule that has gone shows.
  const changed = await deploy({ rules: [] });
  const [{ failures }] = await runFile(stage, file);
  expect(failures[0].misses.map(({ message }) => message)).toEqual([
    'It wrote refund, but input.amount is 6000, and not 4000.',
    'There was no review "large-refund".',
  ]);
  expect(changed.outside).toEqual([]);
});

test('a case is given both approvals that its run had', async () => {
  const { config } = await deploy({ rules: [{ ...largeRefund, review: { ...largeRefund.review, approvals: 2 } }] });
  const { id } = await stage.run('Refund it.');
  await (await stage.clientFor('clerk', 'finance')).reviews.decide((await stage.review(id)).id, {
    decision: 'approve',
  });
  await stage.decide(id, 'approve');
  const file = (await add(config, [id]))(id);
  expect(await readFile(file, 'utf8')).toMatch(/writes:\s+- refund:/);
  expect((await runFile(stage, file)).flatMap(missesOf)).toEqual([]);
});

test('rejections are exported, and a call that is not recorded fails the case and goes nowhere', async () => {
  const { config } = await deploy();
  const [rejected, approved] = [await stage.run(), await stage.run()];
  await Promise.all([stage.decide(rejected.id, 'reject', { reason: 'Used.' }), stage.decide(approved.id, 'approve')]);
  const fileOf = await add(config, [], { corrections: true });
  await expect(readFile(fileOf(approved.id))).rejects.toThrow('ENOENT');
  const file = fileOf(rejected.id);
  expect(missesOf((await runFile(stage, file))[0])).toEqual([]);

  const lax = await deploy({ rules: [] });
  const message = 'The recording holds no write of "refund" with this input.';
  expect(missesOf((await runFile(stage, file))[0])).toContainEqual({
    layer: 'business',
    step: 'resolver',
    tool: 'refund',
    message,
  });
  expect(lax.outside).toEqual([]);

  const live = await deploy();
  expect(missesOf((await runFile(stage, file, { trial: { liveModels: true } }))[0])).toEqual([]);
  expect(new Set(live.outside)).toEqual(new Set(['model']));

  await writeFile(file, 'corrected');
  await add(config, [], { corrections: true, out: join(file, '..') });
  expect(await readFile(file, 'utf8')).toBe('corrected');
});
