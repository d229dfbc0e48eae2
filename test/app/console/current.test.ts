import type { Page } from 'playwright-core';
import { expect, test } from 'vitest';
import { pauseAfter } from '../../../app/console/data/freshness.ts';
import { runDrill } from '../../../chaos/drill/run-drill.ts';
import { draw } from '../../../src/values/draw.ts';
import { bankDesk } from '../../chaos/bank-desk.ts';
import { shopWith } from '../../runtime/releases/shop.ts';
import { accessibilityFaults } from '../../support/browser.ts';
import { eventually } from '../../support/environment.ts';
import { button, comeBack, sees, useConsole } from './visit.ts';

const { stage, openOffice, visit } = useConsole({ chaos: { kill: false } });

const tab = (page: Page, name: string) =>
  page.getByRole('navigation', { name: 'Sections' }).getByRole('link', { name });

test('a view reads every 2 s while it changes, every 10 s when it does not, and less often from a slow server', () => {
  expect([0, 1, 2, 3, 5000].map((unchanged) => pauseAfter({ tookMs: 20, unchanged }))).toEqual([
    2000, 4000, 8000, 10_000, 10_000,
  ]);
  expect([900, 30_000].map((tookMs) => pauseAfter({ tookMs, unchanged: 0 }))).toEqual([9000, 60_000]);
});

test('lists are live, hold still under the pointer, and say since when they are stale', async () => {
  const { start } = await openOffice();
  const move = async (address: string) =>
    stage.closed(await start('I have moved.', { call: 'changeAddress', input: { address } }));
  const page = await visit('/runs');
  const links = () => page.locator('.rows a[href^="/runs/"]').evaluateAll((all) => all.map(({ pathname }) => pathname));
  const rowOf = ({ id }) => page.locator(`.rows a[href="/runs/${id}"]`);
  await sees(page, 'No runs yet');
  await page.mouse.move(0, 0);
  const first = await move('2 New Street');
  await rowOf(first).getByText('Completed').waitFor();

  await rowOf(first).hover();
  const place = await rowOf(first).boundingBox();
  const second = await move('3 Far Road');
  await comeBack(page);
  await button(page, 'Show 1 new').waitFor();
  expect([await links(), await rowOf(first).boundingBox()]).toEqual([[`/runs/${first.id}`], place]);
  await page.mouse.move(0, 0);
  await rowOf(second).waitFor();
  expect(await links()).toEqual([`/runs/${second.id}`, `/runs/${first.id}`]);

  await tab(page, 'Undo').click();
  const undone = page.getByRole('listitem').filter({ hasText: '3 Far Road' });
  await undone.hover();
  await stage.client.actions.undo(second.actions[0].id);
  await stage.actionBecomes(second.actions[0].id, 'undone');
  await comeBack(page);
  await button(page, 'Tidy up').click();
  await undone.waitFor({ state: 'detached' });

  await page.route('**/v1/actions?*', (route) => route.fulfill({ status: 500, json: { code: 'internal_error' } }));
  await comeBack(page);
  await sees(page, /Stale since \d+:\d\d:\d\d.*\. Trying again/);
  await page.route('**/v1/**', (route) => route.abort());
  await comeBack(page);
  await sees(page, /Stale since .* Belay cannot be reached/);
  await sees(page, 'Send the order to 2 New Street');
  expect(await accessibilityFaults(page)).toEqual([]);
  await page.unrouteAll();
  await page.getByText('Trying again').waitFor({ state: 'detached' });
});

test('an open run counts on, says when its stream is lost, and asks nothing from a hidden tab', async () => {
  const { ask, refundOf } = await openOffice();
  const { runId } = await ask('My rope is frayed.', refundOf(6000));
  const page = await visit('/');
  await page.clock.install();
  await page.goto(`${stage.api.url}/runs/${runId}`);
  const soFar = () => page.locator('.figures > div', { hasText: 'So far' }).innerText();
  const atFirst = await soFar();
  await eventually(async () => (await soFar()) !== atFirst, 'the time goes on while the run waits');

  const streams = `**/v1/runs/${runId}/events`;
  await page.route(streams, (route) => route.fulfill({ status: 503, body: '' }));
  await comeBack(page);
  await sees(page, 'Stale since');
  await page.unroute(streams);
  await page.getByText('Stale since').waitFor({ state: 'detached' });

  await page.evaluate(`Object.defineProperty(document, 'hidden', { value: true, configurable: true });
    document.dispatchEvent(new Event('visibilitychange'))`);
  // This ends what was asked for while the tab was still seen.
  await page.clock.runFor(1000);
  await page.evaluate(`window.asked = 0;
    window.fetch = new Proxy(fetch, { apply: (real, _, given) => (window.asked++, real(...given)) })`);
  await page.clock.fastForward('02:00');
  expect(await page.evaluate('asked')).toBe(0);
  await page.evaluate('delete document.hidden');
  await comeBack(page);
  await page.clock.runFor(1000);
  expect(await page.evaluate('asked')).toBeGreaterThan(0);
});

test('a candidate gets a verdict, its shadow run writes nothing, and a rollback says first what follows', async () => {
  const finance = { id: 'odd', on: 'refund', when: 'input.amount == 3000', review: { by: 'finance' } };
  const { config, shop } = shopWith('rule', { shadow: 1, canary: 0.5 }, { rules: [finance] });
  await stage.deploy(config);
  const [{ version }] = config.candidates;
  const subjects = Array.from({ length: 50 }, (_, index) => `buyer-${index}`);
  const drawn = (is: boolean) => subjects.find((subject) => draw('canary', 'desk', version, '', subject) < 0.5 === is);
  const page = await visit('/releases');
  await sees(page, 'Too little evidence');

  await stage.run({ orderId: 'A1', amount: 4 }, { subject: drawn(false) });
  await stage.run({ orderId: 'A2', amount: 2 }, { subject: drawn(true) });
  const open = await stage.run({ orderId: 'A3', amount: 3 }, { subject: drawn(true) });
  await stage.passTime('11s');
  await eventually(async () => {
    const [{ verdict, figures }] = (await stage.client.candidates.list()).items;
    return verdict.status === 'doubtful' && figures[0]?.candidate.runs === 2;
  });
  await comeBack(page);
  await sees(page, 'Needs a look');
  await sees(page, 'In 1 of 1 shadow run, it proposed other writes than the live run.');
  await sees(page, 'The candidate has had 2 runs on 1 subject');
  await sees(page, '0 of 1 did the same');
  expect(await page.locator('.difference').first().innerText()).toMatch(
    /A different write.*Live.*\b4\b.*Candidate.*4,?000/s,
  );

  await page.getByRole('link', { name: 'Shadow run' }).click();
  await sees(page, 'Nothing in it was written');
  await page.locator('.timeline').getByText('Never written').waitFor();
  expect(await page.locator('main').innerText()).not.toMatch(/\b(Done|Made)\b/);
  expect(shop.refunds.map(({ amount }) => amount)).toEqual([4, 2000]);

  const rollBack = (client, body = {}) => client.candidates.rollBack('desk', body);
  await expect(rollBack(await stage.clientFor('clerk', 'finance'))).rejects.toMatchObject({ code: 'forbidden' });
  await expect(rollBack(stage.client, { version: 'older' })).rejects.toThrow(`is "${version}", and not "older"`);
  await tab(page, 'Releases').click();
  await button(page, 'Roll back desk').click();
  await sees(page, 'The candidate takes 50% of them until then.');
  await sees(page, '1 open run will finish on the candidate');
  await page.getByLabel('Reason').fill('It pays <b>too much</b>.');
  expect(await accessibilityFaults(page)).toEqual([]);
  expect((await stage.client.candidates.list()).items[0].rolledBack).toBeUndefined();
  await button(page, 'Roll it back').click();
  await sees(page, 'reviewer rolled it back: It pays <b>too much</b>.');
  expect(await accessibilityFaults(page)).toEqual([]);

  await stage.run({ orderId: 'A4', amount: 5 }, { subject: drawn(true) });
  await stage.decide(open.id, 'approve');
  await stage.closed(open.id);
  expect(shop.refunds.map(({ amount }) => amount)).toEqual([4, 2000, 5, 3000]);
});

test("a drill's page tells each fault in words, and links it to the run that shows it", async () => {
  const { config, drill, shop } = bankDesk({ careful: false });
  await stage.deploy(config);
  const armed = await stage.http('POST', '/v1/drills', { name: 'cut', flow: 'desk', seed: 1, expiresInMs: 3_600_000 });
  const page = await visit(`/drills/${armed.body.id}`);
  await sees(page, 'Under way');
  await stage.http('POST', `/v1/drills/${armed.body.id}/end`, {});
  await sees(page, 'It ended without a report.');
  await tab(page, 'Drills').click();
  await page.locator('.drill-row').waitFor();
  const rules = [{ schedule: 'once', inject: { type: 'action_fault', fault: 'reply_lost' } }];
  const observe = ({ values }) =>
    shop.refunds.filter(({ orderId }) => orderId === values.run).map(({ orderId, amount }) => ({ orderId, amount }));
  const { report } = await runDrill(drill({ rules, observe }), { url: stage.api.url, token: stage.token, runs: 1 });
  await comeBack(page);
  await page.locator('.drill-row').getByText('1 silently wrong').click();

  await page.getByRole('link', { name: 'Run 1' }).waitFor();
  expect(await page.locator('main').innerText()).not.toMatch(/[{}]|[a-z]_[a-z]/);
  await page.getByRole('button', { name: /^Reply lost/ }).click();
  const story = page.getByRole('dialog');
  expect(await story.locator('dd').allInnerTexts()).toEqual([
    'Reply lost (tool or action, refund). The write lands, and its reply is lost.',
    expect.stringMatching(
      /^The write "refund" had an unknown outcome\. The write "refund" was sent again\..* The run completed\.$/,
    ),
    expect.stringContaining('It also did “Order ID: ‹run› · Amount: 40”.'),
  ]);
  expect(await accessibilityFaults(page)).toEqual([]);
  await story.getByRole('link', { name: 'Run 1' }).click();
  await page.locator('.is-cited').getByText('Injected fault: Reply lost').waitFor();
  expect(new URL(page.url()).pathname).toBe(`/runs/${report.results[0].run_id}`);
});
