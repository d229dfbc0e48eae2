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
  world,
} from '../../support/desk.ts';
import { comeBack, sees, useConsole } from './visit.ts';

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
  await stage.startWorker();
});
