// The ways in which a careful person decides something that they did not mean to.
import type { Page } from 'playwright-core';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { drawsFrom } from '../../../chaos/inject/injection.ts';
import { action, Refused } from '../../../src/index.ts';
import { accessibilityFaults } from '../../support/browser.ts';
import { amounts, desk, email, obedient, world } from '../../support/desk.ts';
import { eventually } from '../../support/environment.ts';
import { button, cardOf, ready, sees, useConsole } from './visit.ts';

const { stage, openOffice, visit } = useConsole();

const PHONE = { viewport: { width: 375, height: 740 }, hasTouch: true, isMobile: true };
const reviewOn = (page: Page) => page.url().split('/reviews/')[1]?.split('?')[0];

function decisionsOf(page: Page) {
  const sent = [];
  page.on('request', (request) => {
    const [, id] = /reviews\/(.+)\/decision$/.exec(request.url()) ?? [];
    if (id) sent.push({ id, decision: request.postDataJSON().decision });
  });
  return sent;
}

async function middleOf(page: Page, name: string): Promise<[number, number]> {
  const { x, y, width, height } = await button(page, name).boundingBox();
  return [x + width / 2, y + height / 2];
}

test('a refund is edited in dollars, survives a mistyped order, and takes its email with it', async () => {
  await openOffice();
  const shop = world();
  const refund = action({
    ...{ name: 'refund', description: 'Refund an order', undo: 'never', needsNoSource: ['amountCents'] },
    inputSchema: z.object({ orderId: z.string(), amountCents: z.int().positive() }),
    title: ({ orderId, amountCents }) => `Refund $${(amountCents / 100).toFixed(2)} on ${orderId}`,
    snapshot({ orderId }) {
      if (orderId !== 'A1') throw new Refused(`There is no order ${orderId}.`);
      return { refundableCents: 20_000 };
    },
    execute: (input) => void shop.refunds.push(input),
  });
  const rules = [
    { id: 'large', on: 'refund', when: 'input.amountCents > 5000', review: { by: 'finance', within: '4h' } },
  ];
  const proposes = [refund, email(shop, { title: ({ text }) => `Email: ${text}` })];
  await stage.deploy(desk({ script: obedient, proposes, policy: { rules } }).config);
  const calls = [
    { call: 'refund', input: { orderId: 'A1', amountCents: 8000 } },
    { call: 'email', input: { text: 'We have refunded $80.' } },
  ];
  const runId = await stage.start({ calls });
  const page = await visit(`/reviews/${(await stage.review(runId)).id}`);
  await sees(page, '“Email: We have refunded $80.” is not changed with it, and comes back for review first.');

  await button(page, 'Edit').click();
  await page.getByLabel('Order ID').fill('A2');
  await button(page, 'Approve with changes').click();
  await page.getByRole('alert').getByText('There is no order A2.').waitFor();
  await button(page, 'Decide it again').click();
  await sees(page, 'An edit was refused, so this came back');
  await cardOf(page, 'Refund $80.00 on A1');
  await sees(page, /In the system, as of (just now|\d+ minutes? ago)/);

  await button(page, 'Edit').click();
  const amount = page.getByLabel('Amount');
  expect(await amount.inputValue()).toBe('80.00');
  for (const [typed, fault] of [
    ['60,00', 'with no commas'],
    ['1.200', 'Enter 1200 or 1.20.'],
  ]) {
    await amount.fill(typed);
    await sees(page, fault);
    expect(await button(page, 'Approve with changes').isDisabled()).toBe(true);
  }
  await amount.fill('60.00');
  await sees(page, 'Your version Refund $60.00 on A1');
  await button(page, 'Approve with changes').click();

  // The email's review is replaced with each change to the refund.
  const isLatest = ({ reasons }) => reasons.at(-1).message.endsWith('became "Refund $60.00 on A1".');
  const stale = await eventually(async () => (await stage.openReviews(runId)).find(isLatest), 'the email is held');
  await page.locator(`.follow-up a[href$="${stale.id}"]`).click();
  await sees(page, 'This was written before an earlier step changed.');
  expect(await page.locator('.plan').innerText()).toMatch(
    /Refund \$60\.00 on A1\s+Cleared to go[^]*\$80\.\s+This review\s+May be out of date[^]*Reject\s+“Refund \$60\.00 on A1” is cancelled too/,
  );
  await button(page, 'Edit').click();
  await page.getByLabel('Text').fill('We have refunded $60.');
  await sees(page, 'Your version Email: We have refunded $60.');
  expect([shop.refunds, await accessibilityFaults(page)]).toEqual([[], []]);
  await button(page, 'Approve with changes').click();
  await stage.closed(runId);
  expect([shop.refunds, shop.emails]).toEqual([[{ orderId: 'A1', amountCents: 6000 }], ['We have refunded $60.']]);

  await button(page, 'Decided').click();
  await expect
    .poll(() => page.locator('.row-title').allInnerTexts(), { timeout: 60_000 })
    .toEqual(['Email: We have refunded $60.', 'Refund $60.00 on A1']);
  await page.locator('.queue-row').last().click();
  await cardOf(page, 'Refund $60.00 on A1');
  await page.getByRole('row', { name: 'Amount 80.00 60.00' }).waitFor();
  await page.getByRole('link', { name: 'Runs' }).click();
  await page.getByRole('searchbox', { name: 'Search by order' }).fill('A1');
  await page.getByRole('link', { name: /^Refund \$60\.00 on A1.*Approved with changes/ }).waitFor();
});

test('typing stays in its form when a colleague is first, J skips no arrival, and a card tells what came before it', async () => {
  const { shop, ask, refundOf } = await openOffice();
  const taken = await ask('One.', refundOf(6001), refundOf(5500));
  const [paid, second] = [await ask('Two.', refundOf(19_900)), await ask('Three.', refundOf(6003))];
  const colleague = await stage.clientFor('colleague', 'finance');
  const page = await visit(`/reviews/${taken.id}`);
  const sent = decisionsOf(page);
  await button(page, 'Reject').click();
  await page.keyboard.type('The ');
  await colleague.reviews.decide(taken.id, { decision: 'send_back', reason: 'Leave out the postage.' });
  await sees(page, 'Already decided by colleague. Your decision was not recorded.');
  await page.keyboard.type('jacket was worn');
  await page.keyboard.press('Control+Enter');
  expect([await page.getByLabel('Reason').inputValue(), reviewOn(page)]).toEqual(['The jacket was worn', taken.id]);
  await page.keyboard.press('Escape');

  await ask('Urgent.', refundOf(99));
  await button(page, 'Show 1 new').waitFor();
  await colleague.reviews.decide(paid.id, { decision: 'approve' });
  await page.getByRole('link', { name: /Refund 19900.*Approved by colleague/ }).waitFor();
  await stage.closed(paid.runId);
  await page.keyboard.press('j');
  await cardOf(page, 'Refund 99');
  await page.keyboard.press('j');
  await sees(page, 'Another write has landed on this record since it was read.');
  await page.getByRole('columnheader', { name: 'Out of date' }).waitFor();
  expect(reviewOn(page)).toBe(second.id);

  await page.getByRole('link', { name: 'Refund 5500' }).click();
  await sees(page, /Sent back by colleague .*Refund 6001/);
  await sees(page, 'Leave out the postage.');
  await page.keyboard.press('q');
  await sees(page, 'Shortcuts are paused');
  expect([sent, amounts(shop), await accessibilityFaults(page)]).toEqual([[], [19_900], []]);
});

test('on a phone, a second tap confirms neither an approval nor an undo', async () => {
  const { shop, ask, refundOf } = await openOffice();
  const review = await ask('Pay me.', refundOf(6000), { call: 'changeAddress', input: { address: '2 New Street' } });
  const page = await visit(`/reviews/${review.id}`, PHONE);
  const sent = decisionsOf(page);
  await ready(page, 'Approve');
  const spot = await middleOf(page, 'Approve');
  await page.touchscreen.tap(...spot);
  await ready(page, 'Confirm approval');
  await page.touchscreen.tap(...spot);
  await button(page, 'Approve').waitFor();

  await page.clock.pauseAt(Date.now() + 60_000);
  await page.touchscreen.tap(...spot);
  await page.touchscreen.tap(...spot);
  await page.touchscreen.tap(...(await middleOf(page, 'Confirm approval')));
  await page.clock.resume();
  await ready(page, 'Confirm approval');
  expect(sent).toEqual([]);
  await button(page, 'Confirm approval').tap();
  await stage.closed(review.runId);
  expect(amounts(shop)).toEqual([6000]);

  // A dialog's button can come to lie where the finger is. The page's time stands, so the tap comes at once.
  const undo = button(page, 'Undo Send the order to 2 New Street');
  await undo.waitFor();
  await page.clock.pauseAt(Date.now() + 120_000);
  await undo.tap();
  await page.getByRole('region', { name: 'What will follow' }).waitFor();
  await page.touchscreen.tap(...(await middleOf(page, 'Undo it')));
  await page.clock.resume();
  await ready(page, 'Undo it');
  expect(shop.address).toBe('2 New Street');
  await button(page, 'Undo it').tap();
  await eventually(() => shop.address === '1 Old Street', 'the address is restored');
});

const seed = Number(process.env.SEED ?? 17);
/** Each begins with shortcuts. */
const WORDS = ['jacket', 'jar', 'jam', 'kayak', 'ask', 'ear'];
const STRAY_KEYS = [...'jkaersynx'.split(''), 'Enter', 'Space', 'Escape'];
const OPENERS = [
  { decision: 'approve', key: 'a', name: 'Approve' },
  { decision: 'reject', key: 'r', name: 'Reject' },
  { decision: 'send_back', key: 's', name: 'Send back' },
];

test(`under random keys, clicks, arrivals and colleagues, only what was chosen is decided (seed ${seed})`, async () => {
  const random = drawsFrom(seed, 0);
  const pick = <T>(items: T[]) => items[Math.floor(random() * items.length)];
  const { shop, ask, refundOf } = await openOffice();
  const colleague = await stage.clientFor('rival', 'finance');
  const reviews = [];
  const open = new Set<string>();
  async function arrive(amount = 6000 + reviews.length) {
    reviews.push(await ask('Pay me.', refundOf(amount, `order-${reviews.length}`)));
    open.add(reviews.at(-1).id);
  }
  const page = await visit('/', { name: 'player' });
  const sent = decisionsOf(page);

  // Ctrl+Enter on a link would open a tab. A headless browser hides none, so their streams would take all six connections.
  await page.addInitScript(() => addEventListener('click', (event) => event.ctrlKey && event.preventDefault()));

  // The page's time passes only when the script says so.
  await page.clock.install();
  await page.addInitScript(() => {
    const { fetch } = globalThis;
    globalThis.underWay = 0;
    globalThis.fetch = (...request) => {
      globalThis.underWay++;
      return fetch(...request).finally(() => globalThis.underWay--);
    };
  });
  await page.reload();
  await page.clock.pauseAt(Date.now() + 60_000);
  async function pass(ms: number) {
    await eventually(() => page.evaluate('underWay === 0'), 'the page has its answers');
    await page.clock.runFor(ms);
  }
  const until = (selector: string) =>
    eventually(async () => (await page.locator(selector).count()) > 0 || pass(300), selector);

  const chosen = [];
  const mishaps = {
    nothing: async () => {},
    arrival: () => arrive(pick([99, undefined])),
    async colleague(id: string) {
      await colleague.reviews.decide(id, { decision: 'reject' });
      open.delete(id);
      await until('.outcome, .decision-form [role=alert]');
    },
  };
  const gestures = {
    /** They have read the card, and from then on they look at the keyboard. */
    async decide(id: string) {
      const { decision, key, name } = OPENERS[chosen.length % OPENERS.length];
      const spot = await middleOf(page, name);
      const strokes = [
        pick([() => page.keyboard.press(key), () => page.mouse.click(...spot), () => page.mouse.dblclick(...spot)]),
        ...`${pick(WORDS)} `.split('').map((letter) => () => page.keyboard.type(letter)),
        () => page.keyboard.press('Control+Enter'),
      ];
      const [mishap, at] = [
        pick(['nothing', 'arrival', 'colleague', 'colleague']),
        pick([0, 0, 1, 2, strokes.length - 1]),
      ];
      const isSlow = random() < 0.7;
      for (const [index, stroke] of strokes.entries()) {
        if (index === at) await mishaps[mishap](id);
        await stroke();
        if (isSlow && index >= at && index < at + 3) await pass(600);
      }
      if (mishap === 'colleague') return;
      chosen.push({ id, decision });
      open.delete(id);
      await until('.outcome');
    },
    /** They move on, and approve by habit before they can have read the next card. */
    async rush(id: string) {
      await page.keyboard.press(pick(['j', 'k']));
      if (reviewOn(page) === id) return;
      await page.getByRole('article').waitFor();
      await page.keyboard.press('a');
      await page.keyboard.press('Control+Enter');
    },
    /** Anything but a confirmation. */
    async fumble() {
      await page.mouse.dblclick(...(await middleOf(page, 'Approve')));
      for (let count = 0; count < 6; count++) {
        await pass(pick([0, 600]));
        await page.keyboard.press(pick(STRAY_KEYS));
      }
    },
  };

  for (let round = 0; round < 12; round++) {
    while (open.size < 3) await arrive();
    const id = pick([...open]);
    await page.keyboard.press('Escape');
    const row = `.queue-row[href$="${id}"]`;
    while ((await page.locator(row).count()) === 0) {
      await page.locator('.queue-status .pill').evaluateAll((pills) => pills[0]?.click());
      await pass(300);
    }
    await page.locator(row).click();
    await until('.decide [value=approve][aria-disabled=false]');
    await gestures[pick(['decide', 'decide', 'decide', 'rush', 'fumble'])](id);
    await pass(0);
    expect(sent, `round ${round}`).toEqual(chosen);
  }

  const { items } = await stage.client.decisions.list();
  const made = items.filter(({ by }) => by === 'player').map(({ reviewId: id, decision }) => ({ id, decision }));
  expect(new Set(made)).toEqual(new Set(chosen));
  const approved = reviews.filter(({ id }) => chosen.some((one) => one.id === id && one.decision === 'approve'));
  for (const { runId } of approved) await stage.rested(runId);
  expect(approved.map(({ input }) => input.orderId)).toEqual(
    expect.arrayContaining(shop.refunds.map(({ orderId }) => orderId)),
  );
  expect([shop.refunds.length > 0, items.some(({ by }) => by === 'rival')]).toEqual([true, true]);
});
