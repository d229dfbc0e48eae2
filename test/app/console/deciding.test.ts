import { expect, test } from 'vitest';
import { amounts } from '../../support/desk.ts';
import { eventually } from '../../support/environment.ts';
import { SHIPMENT } from './office.ts';
import { button, cardOf, comeBack, ready, sees, useConsole } from './visit.ts';

const { stage, openOffice, visit } = useConsole();

const DECISION = '**/v1/reviews/*/decision';

test('a link leads through sign-in to its review, where only a confirmed approval pays', async () => {
  const { shop, ask, refundOf } = await openOffice();
  const review = await ask('My rope is frayed.', refundOf(6000));
  const page = await visit(`/reviews/${review.id}`);
  await cardOf(page, 'Refund 6000');
  const card = await page.getByRole('article').innerText();
  for (const fact of [
    /Cannot be undone/,
    /The refund is large\.\s+Amount\s+6000/,
    /Then it is rejected/,
    /Refundable\s+50000\s+44000/,
    /My rope is frayed/,
  ]) {
    expect(card).toMatch(fact);
  }

  const sent = [];
  page.on('request', (request) => request.url().endsWith('/decision') && sent.push(request));
  await ready(page, 'Approve');
  await page.keyboard.press('Control+Enter');
  await page.keyboard.press('a');
  await button(page, 'Confirm approval').waitFor();
  for (const key of ['Enter', 'a', 'Space', 'Enter', 'Escape']) await page.keyboard.press(key);
  await button(page, 'Approve').dblclick();
  await page.getByLabel('Note').fill('The photo shows it.');
  await page.keyboard.press('Control+Enter');
  await sees(page, 'Approved by you');
  await page.getByRole('group', { name: 'What came of it' }).getByText('Completed').waitFor();
  expect(sent.map((request) => request.postDataJSON())).toEqual([
    { decision: 'approve', reason: 'The photo shows it.', messagesSeen: 0 },
  ]);
  expect(amounts(shop)).toEqual([6000]);

  const [download] = await Promise.all([
    page.waitForEvent('download'),
    page.getByRole('link', { name: 'Export decisions' }).click(),
  ]);
  expect((await (await download.createReadStream()).toArray()).join('')).toMatch(
    /reviewer,approve,The photo shows it\./,
  );
});

test("an edit keeps its types, and the server's refusal is shown at its field", async () => {
  const { shop, ask } = await openOffice();
  const page = await visit(`/reviews/${(await ask('A new one, please.', { call: 'ship', input: SHIPMENT })).id}`);
  await button(page, 'Edit').click();
  await page.getByLabel('Carrier').selectOption('Courier');
  await page.getByLabel('Insured').selectOption('Yes');
  await page.getByLabel('Value').fill('1,500');
  await sees(page, 'Enter a number in plain digits');
  await button(page, 'Approve with changes').click({ force: true });
  await page.getByLabel('Value').fill('15');
  await page.getByLabel('Note').first().clear();
  await page.getByLabel('City').fill('Bishop');
  await button(page, 'Remove Parcels 1').click();
  await button(page, 'Add to parcels').click();
  const added = page.getByRole('group', { name: 'Parcels 2' });
  await added.getByLabel('Sku').fill('007');
  await added.getByLabel('Count').fill('0');
  await page.getByLabel('Customs').fill('{"origin": "AT"}');
  await added.getByText('It must be at least 1.').waitFor();
  expect(await button(page, 'Approve with changes').isDisabled()).toBe(true);
  expect(shop.shipments).toEqual([]);

  await added.getByLabel('Count').fill('3');
  await button(page, 'Approve with changes').click();
  await sees(page, 'Completed');
  expect(shop.shipments).toEqual([
    {
      ...{ carrier: 'courier', insured: true, valueCents: 1500, to: { name: 'A. Customer', city: 'Bishop' } },
      parcels: [
        { sku: 'chalk', count: 2 },
        { sku: '007', count: 3 },
      ],
      customs: { origin: 'AT' },
    },
  ]);
});

test("a guard's refusal leaves the review open, and a rejection needs a reason, which the agent is told", async () => {
  const { shop, model, ask, refundOf } = await openOffice();
  const page = await visit(`/reviews/${(await ask('Pay me.', refundOf(6000))).id}`);
  await button(page, 'Edit').click();
  await page.getByLabel('Amount').fill('60000');
  await page.getByRole('alert').getByText('More than is left').waitFor();
  await button(page, 'Cancel').click();
  await button(page, 'Reject').click();
  await page.keyboard.press('Control+Enter');
  await page.getByLabel('Reason').fill('It was worn out.');
  await button(page, 'Confirm rejection').click();
  await sees(page, 'Rejected by you');
  await sees(page, 'Completed');
  expect(shop.refunds).toEqual([]);
  expect(JSON.stringify(model.requests.at(-1).prompt)).toContain('It was worn out.');
});

test('the loser of a race is told who decided', async () => {
  const { shop, ask, refundOf } = await openOffice();
  const review = await ask('Pay me.', refundOf(6000));
  const colleague = await stage.clientFor('colleague', 'finance');
  const page = await visit(`/reviews/${review.id}`);
  await page.route(DECISION, async (route) => {
    await colleague.reviews.decide(review.id, { decision: 'reject' });
    await route.continue();
  });
  await button(page, 'Approve').click();
  const [answer] = await Promise.all([page.waitForResponse(DECISION), button(page, 'Confirm approval').click()]);
  await sees(page, 'Already decided by colleague. Your decision was not recorded.');
  await stage.closed(review.runId);
  expect([answer.status(), shop.refunds]).toEqual([409, []]);
});

test('a decision whose answer is lost is sent again under the same key', async () => {
  const { shop, ask, refundOf } = await openOffice();
  const page = await visit(`/reviews/${(await ask('Pay me.', refundOf(6000))).id}`);
  const keys = [];
  await page.route(DECISION, (route) =>
    keys.push(route.request().headers()['idempotency-key']) === 1 ? route.abort() : route.continue(),
  );
  await button(page, 'Approve').click();
  await button(page, 'Confirm approval').click();
  await sees(page, 'It is safe to confirm again');
  await page.keyboard.press('Control+Enter');
  await sees(page, 'Completed');
  expect([keys, amounts(shop)]).toEqual([[expect.any(String), keys[0]], [6000]]);
});

test('where two must approve, the first cannot be the second', async () => {
  const { shop, ask, refundOf } = await openOffice();
  const review = await ask('Pay me.', refundOf(25_000));
  const [first, second] = [
    await visit('/', { name: 'first' }),
    await visit('/', { name: 'second', roles: ['finance'] }),
  ];
  await button(first, 'Approve').click();
  await button(first, 'Confirm approval').click();
  await sees(first, 'It waits for someone else');
  expect([await button(first, 'Approve').isDisabled(), shop.refunds]).toEqual([true, []]);
  await sees(second, '1 of 2 approvals: first');
  await button(second, 'Approve').click();
  await button(second, 'Confirm approval').click();
  await sees(first, 'Approved by you and second');
  await stage.closed(review.runId);
  expect(amounts(shop)).toEqual([25_000]);
});

test('an escalation is answered or resolved', async () => {
  const { model, ask } = await openOffice();
  const stuck = { call: 'escalate', input: { reason: 'Which order is meant?' } };
  const [answered, resolved] = [await ask('The blue one.', stuck), await ask('The red one.', stuck)];
  const page = await visit(`/reviews/${answered.id}`);
  await button(page, 'Answer the agent').click();
  await page.getByLabel('Your answer').fill('Order A7.');
  await button(page, 'Send answer').click();
  await sees(page, 'Completed');
  expect(JSON.stringify(model.requests.at(-1).prompt)).toContain('Order A7.');

  await button(page, 'Next review').click();
  await button(page, 'Supply the result').click();
  await page.getByLabel('Summary').fill('Settled by phone.');
  await button(page, 'Use this result').click();
  expect((await stage.closed(resolved.runId)).output).toEqual({ summary: 'Settled by phone.' });
});

test('an unknown outcome that did happen is not sent again', async () => {
  const { shop, ask } = await openOffice();
  const review = await ask('A voucher will do.', { call: 'voucher', input: { orderId: 'A1', amount: 20 } });
  const page = await visit(`/reviews/${review.id}`);
  await sees(page, review.actionId);
  await button(page, 'Yes, it happened').click();
  await button(page, 'Confirm that it happened').click();
  await sees(page, 'Completed');
  expect(shop.vouchers).toEqual([20]);
});

test('an undo asks first, and one that would overwrite a later change goes to a card of its own', async () => {
  const { shop, start } = await openOffice();
  const move = async (address: string) =>
    stage.closed(await start('I have moved.', { call: 'changeAddress', input: { address } }));
  await move('2 New Street');
  const page = await visit('/undo');
  const undo = (address: string) => button(page, `Undo Send the order to ${address}`).click();
  await sees(page, /47h 5\dm left/);
  await undo('2 New Street');
  await button(page, 'Keep it').click();
  await undo('2 New Street');
  expect(shop.address).toBe('2 New Street');
  await button(page, 'Undo it').click();
  await page.getByRole('listitem').getByText('Undone', { exact: true }).waitFor();
  expect(shop.address).toBe('1 Old Street');

  await move('3 Far Road');
  shop.address = '9 Other Lane';
  await comeBack(page);
  await button(page, 'Show 1 new').click();
  await undo('3 Far Road');
  await button(page, 'Undo it').click();
  await page.getByRole('listitem').getByRole('status').getByText('Undo failed').waitFor();
  await page.getByRole('link', { name: 'Queue' }).click();
  await page.getByRole('row', { name: 'Address 3 Far Road 9 Other Lane' }).waitFor();
  await button(page, 'Retry').click();
  await button(page, 'Retry now').click();
  await eventually(() => shop.address === '1 Old Street' || undefined, 'the address is restored');
});

test('a message that comes while the reviewer is approving is shown, and has to be approved over', async () => {
  const { shop, ask, refundOf } = await openOffice();
  const review = await ask('My rope is frayed.', refundOf(6000));
  const page = await visit(`/reviews/${review.id}`);
  await button(page, 'Approve').click();
  await stage.client.runs.send(review.runId, { text: 'Stop, I have found a spare.' });
  await page.getByRole('alert').getByText('Stop, I have found a spare.').waitFor();
  await sees(page, 'The agent reads the new message first.');
  await page.getByLabel('Note').press('Control+Enter');
  await sees(page, 'The user has written since you read this review.');
  expect(await stage.openReviews(review.runId)).toHaveLength(1);
  await page.getByLabel('Note').press('Control+Enter');
  await sees(page, 'Approved by you');
  await stage.closed(review.runId);
  expect(amounts(shop)).toEqual([]);
});
