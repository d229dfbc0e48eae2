import type { Page } from 'playwright-core';
import { expect, test } from 'vitest';
import { flow } from '../../../src/index.ts';
import { accessibilityFaults } from '../../support/browser.ts';
import { filePart, pdf, png } from '../../support/files.ts';
import { finish, SHIPMENT } from './office.ts';
import { button, cardOf, sees, useConsole } from './visit.ts';

const { stage, openOffice, visit } = useConsole();

const rowsOf = async (page: Page) =>
  (await page.locator('.queue-row .row-title').allInnerTexts()).map((title) => Number(title.split(' ')[1]));

test('a live update moves no row and no card, and deadlines run on the clock of the server', async () => {
  const { ask, refundOf } = await openOffice();
  const [first] = [await ask('One.', refundOf(6001)), await ask('Two.', refundOf(6002))];
  await stage.passTime('90m');
  const page = await visit('/');
  await cardOf(page, 'Refund 6001');
  await sees(page, /^2h [23]\dm left$/);

  await ask('Urgent.', refundOf(99));
  await ask('Three.', refundOf(6003));
  await (await stage.clientFor('colleague', 'finance')).reviews.decide(first.id, { decision: 'reject' });
  await page.getByRole('link', { name: /Refund 6001.*Rejected by colleague/ }).waitFor();
  await page.getByRole('article').getByText('Rejected by colleague').waitFor();
  expect(await rowsOf(page)).toEqual([6001, 6002, 6003]);
  await button(page, 'Show 1 new').click();
  await button(page, 'Show 1 new').waitFor({ state: 'detached' });
  expect([await rowsOf(page), page.url()]).toEqual([[99, 6002, 6003], expect.stringContaining(first.id)]);

  for (const amount of [99, 6002]) {
    await page.keyboard.press('j');
    await cardOf(page, `Refund ${amount}`);
  }
  await page.keyboard.press('c');
  await button(page, 'Release').waitFor();
  await button(page, 'Mine').click();
  await expect.poll(() => rowsOf(page), { timeout: 60_000 }).toEqual([6002]);
  await button(page, 'Open').click();
  await page.keyboard.press('/');
  await page.keyboard.type('three');
  await expect.poll(() => rowsOf(page), { timeout: 60_000 }).toEqual([6003]);
});

test("a customer's files are on the card and in the timeline, and their names stay text", async () => {
  const { ask, refundOf } = await openOffice();
  const { id, runId } = await ask('It came broken.', refundOf(6001));
  await stage.client.runs.send(runId, { files: [filePart(png(), '<b>crack</b>.png'), filePart(pdf(), 'invoice.pdf')] });
  const page = await visit(`/reviews/${id}`);
  for (const path of [`/reviews/${id}`, `/runs/${runId}`]) {
    await page.goto(stage.api.url + path);
    const picture = page.getByRole('link', { name: '<b>crack</b>.png' }).locator('img');
    await picture.scrollIntoViewIfNeeded();
    await expect.poll(() => picture.evaluate((image) => image.naturalWidth), { timeout: 60_000 }).toBe(1);
    await page.getByRole('link', { name: 'invoice.pdf' }).waitFor();
  }
});

test('a long queue is read page by page, and the end of its last page leads back to the rest', async () => {
  const { ask, refundOf } = await openOffice();
  const calls = Array.from({ length: 52 }, (_, index) => refundOf(6000 + index));
  await ask('Many.', { calls });
  const page = await visit('/');
  await button(page, 'Next page').waitFor();
  const seen = await rowsOf(page);
  await button(page, 'Next page').click();
  await expect.poll(() => rowsOf(page), { timeout: 60_000 }).toHaveLength(2);
  expect([...seen, ...(await rowsOf(page))].sort((a, b) => a - b)).toEqual(calls.map(({ input }) => input.amount));

  await page.locator('.queue-row').first().click();
  for (const amount of await rowsOf(page)) {
    await cardOf(page, `Refund ${amount}`);
    await button(page, 'Approve').click();
    await page.keyboard.press('Control+Enter');
    await button(page, 'Next review').click();
  }
  await cardOf(page, `Refund ${seen[0]}`);
  expect([await rowsOf(page), await page.getByText('All clear').count()]).toEqual([seen, 0]);
});

test("a run's page says what was written, and why the rest was not", async () => {
  const { start, refundOf } = await openOffice();
  const calls = [{ call: 'changeAddress', input: { address: 'nowhere' } }, refundOf(20), refundOf('all')];
  const { id } = await stage.closed(await start('Refund 20, and send it to nowhere.', ...calls, finish([])));
  const page = await visit(`/runs/${id}`);
  await sees(page, 'Never sent');
  expect(await page.locator('.run-writes').innerText()).toMatch(
    /Made\s+Refund 20[^]*Not made\s+Send the order to nowhere\s+No such address[^]*Wrong arguments: amount/,
  );
  expect(await accessibilityFaults(page)).toEqual([]);
});

test("a failed run's page shows the stack of its bug, and then its retry", async () => {
  let ticket;
  const fileTicket = () => ticket.id;
  await stage.deploy({ flows: [flow({ name: 'filing', steps: { fileTicket }, start: 'fileTicket' })] });
  const { id } = await stage.run();
  const page = await visit(`/runs/${id}`);
  expect(await page.getByText(/^at fileTicket/).innerText()).toMatch(/\(test.app.console.views\.test\.ts:\d+:\d+\)$/);
  ticket = { id: 'T-1' };
  await stage.client.runs.retry(id);
  await sees(page, 'tester retries the run');
  await page.getByRole('heading', { name: 'Why it stopped' }).waitFor({ state: 'detached' });
});

test('a run is found, a citation leads to its entry, and entries of new kinds are shown', async () => {
  const { start } = await openOffice();
  const look = { call: 'getOrder', input: { orderId: 'A77' } };
  const { id, subject } = await stage.closed(
    await start('Where is my kayak?', look, finish([{ source: 'getOrder', quote: '"total":50000' }])),
  );
  const entries = {
    fault: { rule: 'flaky-shop', target: 'getOrder', fault: 'lost_reply' },
    'moon-phase': { phase: 'waxing' },
  };
  for (const [kind, data] of Object.entries(entries)) {
    await stage.db.rows(
      "INSERT INTO belay.journal (run_id, id, strand, visit, turn, call, kind, data) VALUES ($1, $2, 'main', 1, 1, 0, $2, $3)",
      [id, kind, JSON.stringify(data)],
    );
  }
  const page = await visit('/runs?q=kayak');
  await page.getByRole('link', { name: subject }).click();
  await sees(page, 'Injected fault: Lost reply on getOrder');
  await sees(page, 'Phase: waxing');
  await page.getByRole('link', { name: 'From “Get order”' }).first().click();
  expect(await page.locator('.entry:focus').innerText()).toMatch(/Looks up “Get order”.*A77.*50000/s);
});

test('hostile text stays text, and its direction marks are shown and not obeyed', async () => {
  const { ask, refundOf } = await openOffice();
  const hostile = '<img src=x onerror=alert(1)> \u202E0001\u202C \u2067\u{E0041}';
  const review = await ask(hostile, { text: hostile, calls: [refundOf(6000, hostile)] });
  const page = await visit(`/reviews/${review.id}`);
  async function expectInert() {
    await sees(page, '<img src=x onerror=alert(1)> ‹U+202E›0001‹U+202C› ‹U+2067›‹U+E0041›');
    const typed = await page.locator('input, textarea').evaluateAll((fields) => fields.map(({ value }) => value));
    expect((await page.content()) + typed.join()).not.toMatch(/[\u202E\u2067\u{E0041}]/u);
    expect(await page.locator('main img').count()).toBe(0);
  }
  await button(page, 'Edit').click();
  await expectInert();
  await button(page, 'Edit as JSON').click();
  expect(JSON.parse(await page.getByLabel('Value').inputValue())).toEqual(review.input);
  await expectInert();
  await page.getByRole('link', { name: 'Timeline' }).click();
  await page.getByLabel('Show every entry').check();
  for (const toggle of await page.locator('.entry-heading button').all()) await toggle.click();
  await expectInert();
});

test('the console says when a review is not for you, when the server is out of reach and when you are signed out', async () => {
  const { ask, refundOf } = await openOffice();
  const path = `/reviews/${(await ask('Pay me.', refundOf(6000))).id}`;
  const page = await visit(path, { name: 'outsider', roles: ['support'] });
  await sees(page, 'You may not see this review');

  await page.route('**/v1/**', (route) => route.abort());
  await page.getByRole('link', { name: 'Undo' }).click();
  await sees(page, 'Belay cannot be reached');
  await page.unroute('**/v1/**');
  await sees(page, 'Nothing to take back');
  await sees(page, 'you do not have the permission to undo');

  await page.context().clearCookies();
  await page.evaluate('document.querySelector(\'a[href="/runs"]\')?.click()');
  await page.getByRole('link', { name: 'Sign in' }).click();
  await page.getByLabel('Access token').waitFor();

  const reader = await visit(path, { name: 'reader', roles: ['operator'] });
  await sees(reader, 'only someone in Finance can decide it');
  expect(await button(reader, 'Approve').isDisabled()).toBe(true);
  await button(reader, 'Sign out').click();
  await sees(reader, 'You have signed out');
});

test('every view is accessible in light and dark, and fits a laptop and a phone', { timeout: 600_000 }, async () => {
  const { shop, start, ask, refundOf } = await openOffice();
  const page = await visit('/');
  const faults: string[] = [];
  async function inspect(view: string) {
    await page.locator('.loading').first().waitFor({ state: 'detached' });
    faults.push(...(await accessibilityFaults(page)).map((fault) => `${view}: ${fault}`));
    // Only colours differ in the dark.
    await page.emulateMedia({ colorScheme: 'dark' });
    const { violations } = await page.evaluate(
      "axe.run({ preload: false, runOnly: ['color-contrast', 'link-in-text-block'] })",
    );
    faults.push(
      ...violations.flatMap(({ id, nodes }) => nodes.map(({ target }) => `${view}, dark: ${id} at ${target}`)),
    );
    await page.emulateMedia({ colorScheme: 'light' });
    await page.setViewportSize({ width: 360, height: 740 });
    const spills = await page
      .locator('html, main, .card-body, .top-bar nav')
      .evaluateAll((all) => all.some((box) => box.scrollWidth > box.clientWidth));
    if (spills) faults.push(`${view} is wider than a phone`);
    await page.setViewportSize({ width: 1366, height: 768 });
  }
  await sees(page, 'All clear');
  await inspect('empty queue');

  const move = async (address: string) =>
    stage.closed(
      await start(
        'I have moved.',
        { call: 'changeAddress', input: { address } },
        finish([{ source: 'input', quote: 'moved' }]),
      ),
    );
  const [, moved] = [await move('2 New Street'), await move('3 Far Road')];
  shop.address = '9 Other Lane';
  await stage.client.actions.undo(moved.actions[0].id);
  const reviews = await Promise.all([
    ask('Pay me.', refundOf(6000)),
    ask('Help.', { call: 'escalate', input: { reason: 'Which order is meant?' } }),
    ask('A voucher.', { call: 'voucher', input: { orderId: 'A1', amount: 20 } }),
    stage.review(moved.id),
    ask('Where is it?', { call: 'email', input: { text: 'On its way.', confidence: 0.9 } }),
    ask('A new one.', { call: 'ship', input: SHIPMENT }),
  ]);
  expect(new Set(reviews.map(({ kind }) => kind)).size).toBe(5);
  await page.reload();
  for (const { id, kind, runId } of reviews) {
    await page.locator(`.queue-row[href$="${id}"]`).click();
    await page.locator(`.card-meta a[href$="${runId}"]`).waitFor();
    if (await page.locator('.card-body').evaluate((card) => card.scrollHeight > card.clientHeight))
      faults.push(`${kind} scrolls`);
    if (id === reviews.at(-1).id) await button(page, 'Edit').click();
    await inspect(kind);
  }
  await page.getByLabel('City').fill('Bishop');
  await button(page, 'Approve with changes').click();
  await sees(page, 'Completed');
  await inspect('outcome');
  await button(page, 'Shortcuts').click();
  await inspect('help');
  for (const [path, text] of [
    ['/runs', 'took'],
    [`/runs/${moved.id}`, 'Show every entry'],
    ['/undo', '2 New Street'],
  ]) {
    await page.goto(stage.api.url + path);
    await sees(page, text);
    await inspect(path);
  }
  await button(page, 'Undo Send the order to 2 New Street').click();
  await inspect('confirmation');
  expect(faults).toEqual([]);
});

test('only a caller gets the console, and a wrong path under the API or the assets gets no page', async () => {
  const get = (path: string, headers = { authorization: `Bearer ${stage.token}` }) =>
    fetch(stage.api.url + path, { headers, redirect: 'manual' });
  const [script] = /\/assets\/[^"]+\.js/.exec(await (await get('/runs/a%2Fb.js')).text());
  const answers = [
    await get(script),
    await get(script, {}),
    await get('/', {}),
    await get('/assets/none.js'),
    await get('/v1/none'),
  ];
  expect(answers.map(({ status }) => status)).toEqual([200, 303, 303, 404, 404]);
});
