// A team puts the gate in front of an agent that it has, and watches before it enforces.
import type { Page } from 'playwright-core';
import { expect, onTestFinished, test } from 'vitest';
import { loadDeployment } from '../../../app/process/load-config.ts';
import { backtest } from '../../../runtime/backtest/backtest.ts';
import { storedCalls } from '../../../runtime/backtest/stored-calls.ts';
import { accessibilityFaults } from '../../support/browser.ts';
import { project } from '../../support/cli.ts';
import {
  amounts,
  changeAddress,
  desk,
  getOrder,
  guardedRefund,
  largeRefund,
  obedient,
  refund,
  world,
} from '../../support/desk.ts';
import { button, comeBack, ready, sees, useConsole } from './visit.ts';

const { stage, visit } = useConsole({ metrics: { port: 0 } });
const soon = { timeout: 60_000 };
const banner = (page: Page) => page.getByRole('complementary', { name: 'Watch mode' });

async function belay(...args: string[]) {
  const folder = await project({});
  onTestFinished(() => folder.remove());
  return folder.belay(args, { BELAY_URL: stage.api.url, BELAY_TOKEN: stage.token });
}

test('a watched agent is stopped by nothing that can be tuned, and every screen says so', async () => {
  const shop = world();
  const policy = {
    agents: { resolver: { allow: ['getOrder', 'refund', 'changeAddress'], watch: true } },
    totals: { paid: { on: 'refund', sum: 'input.amount' } },
    rules: [
      largeRefund,
      { id: 'budget', on: 'refund', when: 'totals.paid > 6050', deny: 'The budget is spent.' },
      { id: 'abroad', on: 'changeAddress', when: 'input.address.contains("Peru")', deny: 'We do not ship there.' },
      { id: 'old-orders', on: 'getOrder', deny: 'It is archived.' },
      { id: 'own-orders', on: 'refund', when: 'input.orderId == "theirs"', deny: 'Not yours.', watch: false },
    ],
  };
  const tools = [getOrder(shop), guardedRefund(shop), changeAddress(shop)];
  const { config } = desk({ script: obedient, tools, policy });
  await stage.stopWorker();
  await stage.deploy(config);
  await stage.startWorker();
  // The API is still on a policy that enforces everything.
  Object.assign(
    stage.api.runtime,
    await loadDeployment({ ...config, policy: { agents: { resolver: { allow: [] } } } }),
  );

  const refundOf = (amount: number, orderId = shop.orderId) => ({ call: 'refund', input: { orderId, amount } });
  const runs = [];
  for (const call of [
    ...[refundOf(6000), refundOf(40), refundOf(45_000), refundOf(5, 'theirs')],
    { call: 'getOrder', input: { orderId: 'A1' } },
    { call: 'changeAddress', input: { address: 'Lima, Peru' } },
  ])
    runs.push(await stage.run(call));
  expect([amounts(shop), shop.address]).toEqual([[6000, 40, 45_000], 'Lima, Peru']);
  expect(runs.map(({ watched }) => watched)).toEqual(['review', 'allow', 'deny', undefined, 'deny', 'deny']);
  expect((await stage.client.runs.list({ watched: 'review' })).items).toMatchObject([{ id: runs[0].id }]);
  expect(await (await fetch(`${stage.worker.metricsUrl}/metrics`)).text()).toMatch(
    /belay_watched_total\{flow="desk",rule="large-refund",verdict="review".*\} 2/,
  );
  const deployment = await loadDeployment(config);
  expect(await backtest(deployment, storedCalls(stage.db, deployment, {}))).toMatchObject({
    ...{ held: 1, denied: 4, changes: [] },
  });

  const page = await visit('/');
  expect(await banner(page).innerText()).toContain(
    'Not enforced: the rules and guards on "resolver", except "own-orders".',
  );
  expect(await accessibilityFaults(page)).toEqual([]);
  await banner(page).getByRole('link').click();
  await sees(page, 'Of 4 watched actions, 1 would have been held and 2 denied.');
  const row = (name: string) => page.getByRole('row', { name });
  const figures = (name: string) => row(name).getByRole('cell').allInnerTexts();
  expect(await figures('Large refund')).toEqual(['2', '0', '3']);
  expect(await figures('Budget')).toEqual(['0', '1', '3']);
  expect(await figures('Within balance')).toEqual(['0', '1', '3']);
  expect(await figures('Old orders')).toEqual(['0', '1', '1']);
  await sees(page, 'The budget is spent.');
  expect(await accessibilityFaults(page)).toEqual([]);

  await row('Abroad').getByRole('link').click();
  await expect
    .poll(() => page.locator('.row .watched-note').allInnerTexts(), soon)
    .toEqual([expect.stringContaining('We do not ship there.')]);
  await page.getByRole('link', { name: 'Timeline' }).click();
  await sees(page, 'Let through, but would be denied if enforced');
  expect(await accessibilityFaults(page)).toEqual([]);
  await stage.client.actions.undo(runs[5].actions[0].id);
  await expect.poll(() => shop.address, soon).toBe('1 Old Street');
  await page.getByRole('link', { name: 'Runs' }).first().click();
  await sees(page, 'Watched: would be held');
  expect(await accessibilityFaults(page)).toEqual([]);

  const [report, list] = await Promise.all([belay('watching'), belay('actions', 'list', '--check', 'budget')]);
  expect(report.stdout).toMatch(/large-refund +refund +3 +2 +0/);
  expect(list.stdout.trim().split('\n').slice(1)).toEqual([expect.stringMatching(/would be denied .*Refund 45000/)]);
  expect(list.stderr).toContain('Watch mode is on.');

  await stage.stopWorker();
  await comeBack(page);
  await banner(page).waitFor({ state: 'detached' });
});

test("an outside agent's call shows with its conversation and its reads, which do not drown the list", async () => {
  const shop = world();
  const order = { total: 9000, iban: 'DE02120300000000202051', pin: 731 };
  const policy = {
    agents: { support: { allow: ['getOrder', 'refund', 'changeAddress'] } },
    data: { getOrder: { fields: { public: ['total'], customer: '*' } } },
    rules: [largeRefund, { id: 'abroad', on: 'changeAddress', deny: 'We do not ship there.', watch: true }],
  };
  const actions = [refund(shop), changeAddress(shop)];
  await stage.stopWorker();
  await stage.deploy({ tools: [getOrder(shop, { execute: () => order })], actions, policy });
  await stage.startWorker();
  await stage.db.rows('DELETE FROM belay.runs');
  const page = await visit('/runs');
  await sees(page, 'Each action that an outside agent asks for is listed here.');
  expect(await accessibilityFaults(page)).toEqual([]);

  const chat = { agent: 'support', conversation: 'chat 1', actor: { id: 'ada', roles: ['customer'] } };
  const messages = [
    { role: 'user', content: 'My lamp came broken. I am in Lima now.' },
    { role: 'assistant', content: 'I am sorry. Let me look.' },
  ];
  const propose = (call: object, name: string, input: object) => stage.client.actions.propose({ ...call, name, input });
  const read = await stage.client.read({ ...chat, name: 'getOrder', input: { orderId: 'A1' } });
  await stage.client.read({ ...chat, actor: { id: 'bo' }, name: 'getOrder', input: { orderId: 'B2' } });
  await propose({ ...chat, messages }, 'changeAddress', { address: 'Lima' });
  const told = await propose({ ...chat, messages }, 'refund', { orderId: 'A1', amount: 9000 });
  const bare = await propose({ agent: 'support' }, 'refund', { orderId: 'C3', amount: 7000 });
  expect([shop.address, amounts(shop)]).toEqual(['Lima', []]);

  const titles = () => page.locator('.run-row .row-title').allInnerTexts();
  await comeBack(page);
  await expect.poll(titles, soon).toEqual(['Refund 7000 on C3', 'Refund 9000 on A1', 'Change address — Address: Lima']);
  await page.getByLabel('Show reads').check();
  await sees(page, 'Read: Get order — Order ID: B2');
  expect(await accessibilityFaults(page)).toEqual([]);

  await page.goto(`${stage.api.url}/reviews/${bare.reviewId}`);
  await sees(page, 'No conversation was sent');
  expect(await accessibilityFaults(page)).toEqual([]);
  await page.goto(`${stage.api.url}/reviews/${told.reviewId}`);
  await sees(page, 'My lamp came broken.');
  const evidence = await page.locator('.evidence').innerText();
  expect(evidence).toMatch(/Get order\s+Order ID: A1\s+Total\s+9000\s+Read through Belay/);
  expect(evidence).not.toMatch(/DE02|B2|chat 1/);
  expect(await accessibilityFaults(page)).toEqual([]);
  await ready(page, 'Approve');
  await button(page, 'Approve').click();
  await button(page, 'Confirm approval').click();
  await expect.poll(() => amounts(shop), soon).toEqual([9000]);

  await page.goto(`${stage.api.url}/undo`);
  await sees(page, 'Support (outside agent)');
  await sees(page, 'Watched: would be denied');
  expect(await accessibilityFaults(page)).toEqual([]);
  await page.getByRole('link', { name: 'Timeline' }).click();
  await sees(page, 'The customer’s last words: My lamp came broken.');
  const others = page.getByRole('region', { name: 'Conversation' }).getByRole('link');
  await expect
    .poll(() => others.allInnerTexts(), soon)
    .toEqual(['Read: Get order — Order ID: A1', 'Refund 9000 on A1']);
  expect(await accessibilityFaults(page)).toEqual([]);
  await others.first().click();
  await sees(page, 'No messages were sent with this call.');
  // A value this short is not masked, so the result has to be filtered wherever it stands.
  const clerk = await stage.clientFor('clerk', 'operator');
  const seen = [await clerk.runs.get(read.runId), await clerk.runs.trace(read.runId)];
  expect([read.result, seen[0].output]).toEqual([order, { total: 9000 }]);
  expect(JSON.stringify(seen)).not.toContain('"pin"');
  expect(await accessibilityFaults(page)).toEqual([]);

  const [calls, review] = await Promise.all([
    belay('runs', 'list', '--conversation-of', told.runId),
    belay('reviews', 'show', bare.reviewId),
  ]);
  expect(calls.stdout.match(/outside:support/g)).toHaveLength(3);
  expect(review.stdout).toContain('No conversation was sent');
});
