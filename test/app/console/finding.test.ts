// A support lead looks for a customer, and wants to know what has become of their runs.
import type { Page } from 'playwright-core';
import { expect, onTestFinished, test } from 'vitest';
import { visitsOf } from '../../../app/console/runs/visits.ts';
import { scriptedModel } from '../../../app/testing/index.ts';
import { formatDollars } from '../../../src/api/cost.ts';
import { agent, flow, parallel } from '../../../src/index.ts';
import { accessibilityFaults } from '../../support/browser.ts';
import { project } from '../../support/cli.ts';
import { changeAddress, desk, getOrder, refund, world } from '../../support/desk.ts';
import { filePart, png } from '../../support/files.ts';
import { button, sees, useConsole } from './visit.ts';

const { stage, visit } = useConsole();
const soon = { timeout: 60_000 };
const textsOf = (page: Page, selector: string) => () => page.locator(selector).allInnerTexts();

/** Only the shop knows which order a customer means, and the policy hides some of its fields. */
async function openShop() {
  const shop = world();
  const calls = new Map<string, object[]>();
  const script = ({ prompt }, turn) => calls.get(JSON.parse(prompt[1].content[0].text).text)?.[turn] ?? 'Done.';
  const tools = [
    getOrder(shop),
    refund(shop, { key: ({ orderId }) => orderId, needsNoSource: ['amount', 'orderId'] }),
    changeAddress(shop, { title: ({ address }) => `Send the order to ${address}`, needsNoSource: ['address'] }),
  ];
  const policy = {
    data: { getOrder: { fields: { public: ['orderId'] } } },
    rules: [{ id: 'large', on: 'refund', when: 'input.amount > 50', review: { by: 'finance', within: '4h' } }],
  };
  await stage.deploy(desk({ script, tools, policy }).config);
  function ask(from: string, text: string, ...made: object[]) {
    calls.set(text, made);
    return stage.run({ text }, { actor: { id: from, roles: [] } });
  }
  return { shop, ask };
}

const refundOf = (orderId: string, amount: number) => ({ call: 'refund', input: { orderId, amount } });
const moveTo = (address: string) => ({ call: 'changeAddress', input: { address } });

test('a reviewer finds a customer by title, order or address, and follows a blocked run to what is in its way', async () => {
  const { ask } = await openShop();
  const first = await ask('ada@shop.example', 'My lamp came broken.', refundOf('A-1001', 80));
  await ask('bo@shop.example', 'Ada told me to write.', refundOf('A-10012', 90));
  await ask('ada@other.example', 'The tent leaks.', refundOf('B-1001', 70));
  const second = await ask('ada@shop.example', 'Where is my money?', refundOf('A-1001', 80));

  const clerk = await visit('/', { name: 'clerk', roles: ['finance'] });
  await clerk.getByLabel('Search reviews').fill('refund 90');
  await expect.poll(textsOf(clerk, '.queue-row .row-title'), soon).toEqual(['Refund 90 on A-10012']);

  const page = await visit('/runs');
  for (const [q, titles] of [
    ['bo@shop.example', ['Ada told me to write.']],
    ['A-1001', ['Where is my money?', 'My lamp came broken.']],
    ['ada@other.example', ['The tent leaks.']],
    ['ada@shop.example', ['Where is my money?', 'My lamp came broken.']],
  ]) {
    await page.getByRole('searchbox').fill(q);
    await expect.poll(textsOf(page, '.run-row .row-title'), soon).toEqual(titles);
  }
  await expect
    .poll(textsOf(page, '.also-found section'), soon)
    .toEqual([
      expect.stringMatching(/^Actions(\s+Refund 80 on A-1001\s+just now\s+[\w ]+){2}$/),
      expect.stringMatching(/^Reviews\s+Refund 80 on A-1001\s+just now\s+Open$/),
    ]);
  expect(await accessibilityFaults(page)).toEqual([]);

  await page.getByRole('link', { name: /Where is my money.*ada@shop.example.*Refund 80 on A-1001/ }).click();
  await sees(page, 'waits for another write, which has the same business key. That one is in review.');
  await page.getByRole('link', { name: 'Go to the other write' }).click();
  await sees(page, 'Someone with the role "finance" has to decide.');
  expect(page.url()).toContain(first.id);

  const user = await project({});
  onTestFinished(() => user.remove());
  const { stdout } = await user.belay(['runs', 'show', second.id], {
    BELAY_URL: stage.api.url,
    BELAY_TOKEN: stage.token,
  });
  expect(stdout).toMatch(
    new RegExp(`^Why .* same business key.*\\nUntil .*\\nBehind .* of run ${first.id}\\nFix `, 'm'),
  );
});

test('the Undo page is searched, and says who undid a write and why an undo failed', async () => {
  const { shop, ask } = await openShop();
  const lead = await stage.clientFor('lead', 'operator');
  async function move(from: string, address: string, becomes: string, meanwhile = address) {
    const run = await ask(from, `I now live at ${address}.`, moveTo(address));
    shop.address = meanwhile;
    await stage.actionBecomes((await lead.actions.undo(run.actions[0].id)).id, becomes);
    return run;
  }
  const undone = await move('cy@shop.example', '2 New Street', 'undone');
  await move('di@shop.example', '3 Far Road', 'undo_failed', '9 Other Lane');
  await ask('cy@shop.example', 'I have moved again.', moveTo('4 Hill Row'));
  await ask('ed@shop.example', 'I have moved too.', moveTo('5 Low Way'));

  const page = await visit('/undo');
  await page.getByRole('searchbox').fill('cy@shop.example');
  await expect.poll(textsOf(page, '.row-title'), soon).toEqual(['Send the order to 4 Hill Row']);
  await button(page, 'Undone').click();
  await expect.poll(textsOf(page, '.row'), soon).toEqual([expect.stringMatching(/2 New Street\s+Undone by lead/)]);
  await page.goto(`${stage.api.url}/undo?show=all`);
  await sees(page, /^The undo by lead failed: .*changed/);
  await page.goto(`${stage.api.url}/runs/${undone.id}`);
  await sees(page, 'Undone by lead');
  await sees(page, 'Asked for by lead: Undo: Send the order to 2 New Street');
});

test('the timeline nests branches and shows hand-offs, files, cost and waits, and a page says when no worker comes', async () => {
  const model = (...script: unknown[]) => scriptedModel(script);
  const terms = agent({ name: 'terms', description: 'Knows the terms', instructions: '', model: model('It is 150.') });
  const asking = model({ call: 'terms', input: { request: 'What is the excess?' } }, 'Covered, less 150.');
  const cover = agent({ name: 'cover', instructions: '', model: asking, tools: [terms] });
  const claim = flow({
    name: 'claim',
    steps: { intake: () => 'A dented door', assess: parallel({ damage: () => 2600, cover }), close: () => 'Closed.' },
    start: 'intake',
    routes: {
      intake: ({ output, to }) => to.assess(output),
      assess: ({ to }) => to.wait({ event: 'repaired:C-7', timeout: '30d', then: 'close' }),
    },
  });
  const models = [{ model: asking, price: { input: 1000, output: 1000 } }];
  await stage.deploy({ flows: [claim], models, policy: { agents: { cover: { allow: ['terms'] } } } });
  const { id, cost } = await stage.run({ text: 'My door is dented.', files: [filePart(png(), 'door.png')] });

  const page = await visit(`/runs/${id}`);
  await page.getByRole('link', { name: 'door.png' }).waitFor();
  const assess = page.locator('.visit', { hasText: /^Assess/ });
  expect(await assess.locator('h3').innerText()).toContain(formatDollars(cost.usd));
  expect(await assess.innerText()).toMatch(/Handed over by: Intake\s+A dented door\s+Damage[^]*Cover/);
  const call = assess.locator('.branch .entry', { hasText: 'Asks the agent “Terms”' });
  expect((await call.locator('.branch').innerText()).match(/^Terms|It is 150\./g)).toEqual(['Terms', 'It is 150.']);
  expect(await page.locator('.why-still').innerText()).toMatch(/the event "repaired:C-7"[^]*Until .* 29d 23h left/);
  expect(await page.getByText('The run ends').count()).toBe(0);
  expect(await accessibilityFaults(page)).toEqual([]);

  await stage.stopWorker();
  await stage.client.events.send({ name: 'repaired:C-7' });
  await page.locator('.why-still').waitFor({ state: 'detached' });
  await stage.db.rows("UPDATE belay.strands SET updated_at = updated_at - interval '1 minute' WHERE run_id = $1", [id]);
  await sees(page, 'no worker has picked it up');
});

test('the items of a list stay apart however they interleave, and a message goes to the step that has the run', () => {
  const places = ['main 1', 'main.1.0 1', 'main.1.1 1', 'main 0', 'main.1.0 1', 'main 2', 'main 1'];
  const entries = places.map((place, id) => {
    const [strand, number] = place.split(' ');
    return { id, strand, visit: Number(number), kind: 'sleep' };
  });
  const outline = (visits) =>
    visits.map(({ entries: own, branches }) => [...own.map(({ id }) => id), ...outline([...branches.values()].flat())]);
  expect(outline(visitsOf(entries))).toEqual([[0, 3, [1, 4], [2]], [5], [6]]);
});
