// `npm run demo:claim`, as a customer uses it in Chromium. The models are the example's stand-ins.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, readFile, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import pg from 'pg';
import { afterAll, expect, test } from 'vitest';
import { accessibilityFaults, pageErrors, useBrowser } from '../support/browser.ts';
import { eventually } from '../support/environment.ts';

const browser = useBrowser();
const dataDir = await mkdtemp(join(tmpdir(), 'belay-claim-'));
let stop = async () => {};
afterAll(async () => {
  await stop();
  await rm(dataDir, { recursive: true, force: true });
});

async function startDemo(port = '0') {
  const unset = { DATABASE_URL: undefined, TEMPORAL_ADDRESS: undefined, BELAY_MODEL: undefined, NODE_ENV: undefined };
  const args = ['node_modules/jiti/lib/jiti-cli.mjs', 'examples/claim/start.ts', '--data-dir', dataDir, '--port', port];
  const child = spawn(process.execPath, args, { env: { ...process.env, ...unset } });
  const closed = once(child, 'close');
  stop = async () => {
    child.kill('SIGINT');
    await closed;
  };
  let output = '';
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (chunk) => (output += chunk));
  const [, url] = await eventually(() => {
    if (child.exitCode !== null) throw new Error(output);
    return /Make a claim at (\S+)/.exec(output);
  });
  return new URL(url);
}

async function insurersRecords() {
  const { databaseUrl } = JSON.parse(await readFile(join(dataDir, 'dev.json'), 'utf8'));
  const db = new pg.Client(databaseUrl);
  await db.connect();
  const sql = 'SELECT cents, is_closed FROM insurer.payouts JOIN insurer.claims ON id = claim';
  return (await db.query(sql).finally(() => db.end())).rows;
}

test('a claim goes from a photo to a confirmed payout and a repair, across a reload and a restart', async () => {
  const url = await startDemo();
  const page = await browser.newPage({ viewport: { width: 700, height: 1100 } });
  const errors = pageErrors(page);
  const lines = () => page.getByRole('log').locator('.bubble').allTextContents();
  async function say(text: string, reply: string) {
    await page.getByLabel('Message').fill(text);
    await page.getByRole('button', { name: 'Send' }).click();
    await page.getByText(reply).last().waitFor();
  }
  await page.goto(url.href);
  await say('A stone cracked my windscreen.', 'Please send me a photo of the windscreen.');
  await page.getByLabel('Photo').setInputFiles('docs/console.png');
  await say('Here it is.', 'So we can pay you $330.00. Shall I pay?');
  await say('What is an excess?', 'that you pay yourself. We pay the rest. Shall I pay?');
  await say('Sorry, I meant the bumper.', 'So we can pay you $570.00. Shall I pay?');
  await say('Yes', 'Pay $570.00 for the bumper');
  expect(await insurersRecords()).toEqual([]);

  const before = await lines();
  await page.reload();
  await page.getByRole('button', { name: 'Confirm' }).waitFor();
  expect(await lines()).toEqual(before);
  await eventually(() => page.getByAltText('console.png').evaluate((image) => image.naturalWidth));
  expect(await accessibilityFaults(page)).toEqual([]);
  if (process.env.SHOT) await page.screenshot({ path: process.env.SHOT });

  const stranger = await browser.newPage();
  await stranger.goto(page.url());
  const chat = new URL(page.url()).searchParams.get('chat');
  expect(await stranger.evaluate(async (id) => (await fetch(`/api/chat/${id}/messages`)).json(), chat)).toEqual([]);

  await page.getByRole('button', { name: 'Confirm' }).click();
  await page.getByText('Your claim is paid.').waitFor();
  expect(await insurersRecords()).toEqual([{ cents: 57_000, is_closed: false }]);

  await stop();
  await startDemo(url.port);
  await page.getByRole('button', { name: 'report the repair' }).click();
  await page.getByText('your claim is closed').waitFor();
  expect(await insurersRecords()).toEqual([{ cents: 57_000, is_closed: true }]);
  expect((await lines()).slice(0, -2)).toEqual(before.slice(0, -1));
  expect(errors).toEqual([]);
});
