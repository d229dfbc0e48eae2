import { expect, test } from 'vitest';
import { openSession } from '../../../../runtime/store/access/sessions.ts';
import { accessibilityFaults, pageErrors, useBrowser } from '../../../support/browser.ts';
import { amounts, desk, largeRefund, obedient, refund, world } from '../../../support/desk.ts';
import { useStage } from '../../../support/stage.ts';
import { button, cardOf, sees } from '../../console/visit.ts';
import { withProvider } from './provider.ts';
import { anotherApi, bearer, send } from './support.ts';

const stage = useStage();
const browser = useBrowser();
const shownJson = async (page) => JSON.parse(await page.locator('pre').textContent());

async function enterToken(page, token: string) {
  await page.getByLabel('Access token').fill(token);
  await page.getByRole('button', { name: 'Sign in' }).click();
}

test('a token signs in with scripts off, to two servers of one host at once', async () => {
  const page = await browser.newPage({ javaScriptEnabled: false });
  const other = await anotherApi(stage);
  await page.goto(`${stage.api.url}/reviews/7?tab=plan`);
  await enterToken(page, 'wrong');
  expect(await page.getByRole('alert').textContent()).toBe('The token is not known.');
  await enterToken(page, stage.token);
  await page.waitForURL(`${stage.api.url}/reviews/7?tab=plan`);

  await page.goto(`${other}/sign-in?next=/v1/me`);
  await enterToken(page, await stage.tokenFor('second', 'finance'));
  expect((await shownJson(page)).name).toBe('second');
  await page.goto(`${stage.api.url}/v1/me`);
  expect((await shownJson(page)).name).toBe('tester');
});

test('single sign-on goes through the provider and back, and signing out ends it', async () => {
  const { url } = await withProvider(stage, { BELAY_OIDC_NAME_CLAIM: 'email' });
  const page = await browser.newPage();
  const errors = pageErrors(page);
  await page.goto(`${url}/sign-in?next=/v1/me`);
  await page.getByRole('link', { name: 'Continue with single sign-on' }).click();
  await page.getByLabel('Account').fill('clerk');
  await page.getByRole('button', { name: 'Log in' }).click();
  expect(await shownJson(page)).toMatchObject({ name: 'sso:clerk@example.com', roles: ['operator', 'finance'] });
  expect(await page.evaluate('document.cookie')).toBe('');

  await page.evaluate(`fetch('/sign-out', { method: 'POST' })`);
  expect((await page.goto(`${url}/v1/me`)).status()).toBe(401);
  expect(errors).toEqual([]);
});

test.each(['light', 'dark'])('the page is accessible and fits a small phone (%s)', async (colorScheme) => {
  const { url } = await withProvider(stage);
  const page = await browser.newPage({ colorScheme, viewport: { width: 320, height: 640 } });
  const errors = pageErrors(page);
  await page.goto(`${url}/sign-in?signed-out`);
  expect(await accessibilityFaults(page)).toEqual([]);
  await enterToken(page, 'wrong');
  await page.getByRole('alert').waitFor();
  await page.waitForLoadState();
  expect(await accessibilityFaults(page)).toEqual([]);
  expect(await page.evaluate('document.documentElement.scrollWidth')).toBe(320);
  expect(errors).toEqual([]);

  // The checks themselves can fail.
  await page.evaluate(`document.querySelector('label').outerHTML = '<style>p { color: red }</style>'`);
  expect(await accessibilityFaults(page)).toContainEqual(expect.stringContaining('label at #token'));
  expect(errors).toEqual([expect.stringContaining('inline style')]);
});

async function openShop(review: object) {
  const shop = world();
  const rules = [{ ...largeRefund, when: 'true', review }];
  await stage.deploy(desk({ script: obedient, tools: [refund(shop)], policy: { rules } }).config);
  const ask = async (amount: number, actor: object) =>
    stage.review(await stage.start({ call: 'refund', input: { orderId: 'A1', amount } }, { actor }));
  return { shop, ask };
}

async function signInAt(page, path: string, name: string, ...roles: string[]) {
  await page.goto(`${stage.api.url}/sign-in?next=${path}`);
  await enterToken(page, await stage.tokenFor(name, ...roles));
  await page.getByRole('navigation', { name: 'Sections' }).waitFor();
}

async function approve(page) {
  await button(page, 'Approve').click();
  await button(page, 'Confirm approval').click();
  await sees(page, 'Approved by you');
}

test("a customer with a review role neither opens another customer's review nor edits their own", async () => {
  const { shop, ask } = await openShop({ by: 'customer' });
  const [own, others] = await Promise.all([
    ask(40, { id: 'customer-1', roles: ['customer'] }),
    ask(77, { id: 'customer-2', roles: ['customer'] }),
  ]);
  const page = await browser.newPage();
  await signInAt(page, `/reviews/${others.id}`, 'customer-1', 'customer');
  await sees(page, 'Only the person whom its run is for');
  await page.getByRole('link', { name: /Refund 40/ }).click();
  await cardOf(page, 'Refund 40');
  expect(await page.locator('body').innerText()).not.toContain('Refund 77');
  expect(await button(page, 'Edit').count()).toBe(0);

  const { reviews, runs } = await stage.clientFor('customer-1', 'customer');
  const edit = { decision: 'edit', input: { orderId: 'A1', amount: 4000 } };
  await expect(reviews.decide(own.id, edit)).rejects.toMatchObject({ code: 'invalid_decision' });
  await expect(reviews.decide(others.id, { decision: 'approve' })).rejects.toMatchObject({ code: 'forbidden' });
  await expect(runs.get(others.runId)).rejects.toMatchObject({ code: 'not_found' });
  await approve(page);
  await stage.closed(own.runId);
  expect(amounts(shop)).toEqual([40]);
  // The run is the application's, so the card neither links to it nor waits for it.
  await expect(runs.get(own.runId)).rejects.toMatchObject({ code: 'not_found' });
  expect(await page.getByRole('article').innerText()).not.toMatch(/Timeline|Looking/);

  // The same holds where the application has not said that its user has the role.
  const unmarked = await ask(41, { id: 'customer-1', roles: [] });
  await expect(reviews.decide(unmarked.id, edit)).rejects.toThrow('somebody else has to edit it');
});

test("a rule sends the whole card to the actor's manager alone, with the decisions that it allows", async () => {
  const { shop, ask } = await openShop({
    by: 'finance',
    person: 'actor.attributes.manager',
    decisions: ['approve', 'reject'],
  });
  const review = await ask(90, { id: 'clerk', roles: [], attributes: { manager: 'Manager@example.com' } });
  const finance = await stage.clientFor('accountant', 'finance', review.by);
  await expect(finance.reviews.get(review.id)).rejects.toMatchObject({ code: 'forbidden' });
  const onBehalf = stage.client.reviews.decide(review.id, { decision: 'approve', onBehalfOf: 'manager@example.com' });
  await expect(onBehalf).rejects.toMatchObject({ code: 'forbidden' });

  const page = await browser.newPage();
  await signInAt(page, '/', 'manager@example.com', 'staff');
  await page.getByRole('link', { name: /Refund 90/ }).click();
  await cardOf(page, 'Refund 90');
  expect(await page.getByRole('article').innerText()).toMatch(/for manager@example\.com[^]*The request/);
  expect(await page.getByRole('button', { name: /^(Edit|Send back)/ }).count()).toBe(0);
  await page.getByRole('link', { name: 'Timeline' }).waitFor();
  await approve(page);
  await stage.closed(review.runId);
  expect(amounts(shop)).toEqual([90]);
});

test('a tenant claim binds a single sign-on, and nothing of it stays in a tab once another signs in', async () => {
  const { shop, ask } = await openShop({ by: 'finance' });
  const [north, south] = await Promise.all([
    ask(11, { id: 'user', roles: [], tenant: 'north' }),
    ask(22, { id: 'user', roles: [], tenant: 'south' }),
  ]);
  const { url, serviceToken } = await withProvider(stage, { BELAY_OIDC_TENANT_CLAIM: 'org.id' });
  const older = await browser.newPage();
  const errors = pageErrors(older);
  async function signOn(page, account: string) {
    // The provider would otherwise remember the last account.
    await page.context().clearCookies({ domain: '127.0.0.1' });
    await page.goto(`${url}/sign-in/sso`);
    await page.getByLabel('Account').fill(account);
    await button(page, 'Log in').click();
  }
  await signOn(older, 'clerk');
  await sees(older, 'no tenant in the claim "org.id"');
  await signOn(older, 'north');
  await older.getByRole('link', { name: /Refund 11/ }).click();
  await cardOf(older, 'Refund 11');
  expect(await older.locator('body').innerText()).not.toMatch(/Refund 22|Releases|Drills/);
  expect(await accessibilityFaults(older)).toEqual([]);

  // A stand-in for a tab in the background, which has no stream and reads nothing.
  await older.evaluate(
    `Object.defineProperty(document, 'hidden', { value: true }); document.dispatchEvent(new Event('visibilitychange'))`,
  );
  const newer = await older.context().newPage();
  await signOn(newer, 'south');
  await older.getByRole('link', { name: /Refund 22/ }).waitFor();
  expect(older.url() + (await older.content())).not.toMatch(new RegExp(`Refund 11|north|${north.id}`));

  // A tab that has missed the news still cannot act as the next person.
  const decision = JSON.stringify({
    method: 'POST',
    body: '{"decision":"approve"}',
    headers: { 'belay-shown-to': 'name=sso%3Anorth&tenant=north' },
  });
  expect(
    await newer.evaluate(`fetch('/v1/reviews/${south.id}/decision', ${decision}).then(({ status }) => status)`),
  ).toBe(401);
  await button(newer, 'Sign out').click();
  await sees(older, 'You have been signed out');
  expect([await older.title(), amounts(shop), errors]).toEqual(['Belay', [], []]);

  // Neither has a tenant, so each would reach them all.
  const earlier = await openSession(stage.db, { name: 'sso:clerk', roles: ['operator'] });
  const cookie = `belay_session_${new URL(url).port}=${earlier}`;
  expect((await send(`${url}/v1/runs`, { cookie })).body).toContain('The session has ended');
  expect((await send(`${url}/v1/runs`, bearer(await serviceToken()))).status).toBe(403);
});
