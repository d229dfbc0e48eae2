import { randomUUID } from 'node:crypto';
import { expect, test } from 'vitest';
import { withoutJson } from '../../../app/console/drills/words.ts';
import { storedForm } from '../../../chaos/drill/stored-form.ts';
import { importDrill } from '../../../runtime/store/runs/drills.ts';
import { madeUpReport } from '../../chaos/made-up.ts';
import { accessibilityFaults } from '../../support/browser.ts';
import { sees, useConsole } from './visit.ts';

const { stage, openOffice, visit } = useConsole();
const NAME = '<b>nightly</b>';

async function store(day: number, name: string, runs: object[], status = 'finished', runId = 'elsewhere') {
  const report = madeUpReport(runs, name);
  const passed = report.safe_rate === 1;
  const results = report.results.map((result) => ({ ...result, run_id: runId }));
  const createdAt = `2026-03-${10 + day}T10:00:00.000Z`;
  const drill = {
    id: randomUUID(),
    name,
    flow: 'desk',
    seed: 7,
    status,
    startedBy: 'ci',
    createdAt,
    expiresAt: createdAt,
  };
  await importDrill(stage.db, {
    ...drill,
    ...storedForm({ ...report, results, passed, failures: passed ? [] : ['A run is wrong.'] }),
  });
}

test("the drills page plots each name's trend, and leads to a report and on to a run", async () => {
  const runId = await (await openOffice()).start('Hello.');
  const wrong = { verdict: 'silently_wrong', fault: 'wrong_id', why: 'It paid <i>twice</i>.' };
  await store(2, NAME, [{}, {}, { calls: 8 }, wrong], 'finished', runId);
  await store(1, NAME, [{}, { verdict: 'escalated' }]);
  await store(3, NAME, [{}], 'aborted');
  await store(0, 'weekly', [{}]);

  const page = await visit('/drills');
  const textsOf = (selector: string) => page.locator(selector).allTextContents();
  await sees(page, /75% recovered \(50% the time before\), 75% safe/);
  await sees(page, '1 recovered, 1 escalated');
  expect(await textsOf('.trend h2')).toEqual([NAME, 'weekly']);
  expect(await textsOf('.drill-row .badge')).toEqual(['Passed', 'Aborted', 'Passed', 'Failed']);
  const columns = page.locator('.trend').first().locator('.shares');
  const shares = await columns.evaluateAll((all) =>
    all.map((column) => [...column.children].map((part) => Math.round((4 * part.clientHeight) / column.clientHeight))),
  );
  expect(shares).toEqual([
    [2, 2],
    [3, 1],
  ]);
  expect(await accessibilityFaults(page)).toEqual([]);

  await columns.last().click();
  await sees(page, 'It paid <i>twice</i>.');
  expect(await textsOf('.figures dd')).toEqual(['75%', '75%', '533 ms', '1.25×', '2,000', '1,600']);
  expect(await textsOf('.heat li')).toEqual(['Wrong ID0% of 1 recovered1 silently wrong', 'Empty100% of 3 recovered']);
  expect(await accessibilityFaults(page)).toEqual([]);
  await page.getByRole('button', { name: /^Empty/ }).click();
  await sees(page, 'It made the same writes, and ended the same way');
  await page.getByRole('dialog').getByRole('link', { name: 'Run 1' }).waitFor();
  await page.keyboard.press('Escape');
  await page.getByRole('link', { name: 'Run 4' }).click();
  await page.waitForURL(`**/runs/${runId}`);

  await page.goto(`${stage.api.url}/drills?name=${encodeURIComponent(NAME)}`);
  await page.locator('.plot a').first().click();
  await sees(page, 'Their traces are not on this server.');
  expect(await page.getByRole('link', { name: 'Run 2' }).count()).toBe(0);
});

test.each([
  ['It also did {"to":"{{email}}","amountCents":1500}.', 'It also did “To: ‹email› · Amount: 15.00”.'],
  ['It never did {"action":"refund","input":{"id":"A1"}}, and so on.', 'It never did “Refund — ID: A1”, and so on.'],
  ['It also did {"a":[1,2]}. It also did ["x"].', 'It also did “A: 1, 2”. It also did “x”.'],
  ['It also did {"id":7,"note":"a lo…. It also did {"id":8}.', 'It also did “ID: 7 Note: a lo…”. It also did “ID: 8”.'],
  ['balance: It is [below] {zero}.', 'balance: It is [below] {zero}.'],
])('what a judge quotes is put in words: %s', (why, words) => {
  expect(withoutJson(why)).toBe(words);
});
