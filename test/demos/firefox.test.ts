// The console's main paths in the Firefox that is installed, over WebDriver BiDi. Puppeteer drives it, since Playwright
// cannot open a page without `emulation.setMediaFeaturesOverride`, which Firefox ESR 153 lacks.
import { launch } from 'puppeteer-core';
import { expect, onTestFinished, test } from 'vitest';
import { office } from '../app/console/office.ts';
import { onPath } from '../support/browser.ts';
import { amounts } from '../support/desk.ts';
import { eventually } from '../support/environment.ts';
import { useStage } from '../support/stage.ts';

const stage = useStage();
const executablePath = onPath(['firefox-esr', 'firefox']);

test('in Firefox, a reviewer signs in, approves, edits, searches and undoes', async ({ skip }) => {
  if (!executablePath && !process.env.BELAY_REQUIRE_BROWSER) skip('no firefox-esr or firefox is on PATH');
  const { shop, config, ticket, refundOf } = office();
  await stage.deploy(config);
  const frayed = await stage.review(await stage.start(ticket('My rope is frayed.', refundOf(6000))));

  const browser = await launch({
    browser: 'firefox',
    executablePath,
    defaultViewport: { width: 1366, height: 768 },
    timeout: 120_000,
  });
  onTestFinished(() => browser.close());
  const page = await browser.newPage();
  const errors: unknown[] = [];
  page.on('pageerror', (error) => errors.push(error));
  // This only ends a hang.
  page.setDefaultTimeout(60_000);
  const find = (tag: string, text: string) =>
    page.locator(`::-p-xpath(//${tag}[not(@disabled or @aria-disabled="true")][contains(., "${text}")])`);
  const press = (text: string) => find('button', text).click();
  const field = (label: string) => page.locator(`::-p-xpath(//input[@id=//label[contains(., "${label}")]/@for])`);

  await page.goto(`${stage.api.url}/reviews/${frayed.id}`);
  await field('Access token').fill(await stage.tokenFor('reviewer', 'finance', 'operator'));
  await press('Sign in');
  await press('Approve');
  await press('Confirm approval');
  await stage.closed(frayed.runId);
  expect(amounts(shop)).toEqual([6000]);

  const cracked = await stage.start(ticket('My helmet is cracked.', refundOf(8000)));
  await find('a', 'Refund 8000').click();
  await press('Edit');
  await field('Amount').fill('7000');
  await find('article', 'Refund 7000').wait();
  await press('Approve with changes');
  await stage.closed(cracked);
  expect(amounts(shop)).toEqual([6000, 7000]);

  await stage.run(ticket('We have moved.', { call: 'changeAddress', input: { address: '2 Quarry Lane' } }));
  await find('nav/a', 'Runs').click();
  const rows = 'a.run-row';
  await eventually(async () => (await page.$$(rows)).length === 3, 'three runs');
  await page.locator('input[type=search]').fill('quarry');
  await eventually(async () => (await page.$$(rows)).length === 1, 'one run');
  await page.locator(rows).click();
  await press('Undo Send the order');
  await press('Undo it');
  await find('*[@role="status"]', 'Undone').wait();
  expect(shop.log.slice(-2)).toEqual(['address 2 Quarry Lane', 'address 1 Old Street']);
  expect(errors).toEqual([]);
});
