// Takes the README's picture: the order assistant gets a few tickets, and a reviewer opens one of them in Chromium.
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { chromium } from 'playwright-core';
import { readDevAccess } from '../app/local/dev-access.ts';
import { findOnPath } from '../app/local/files.ts';
import { startDevServer } from '../examples/support/demo/dev-server.ts';
import { sendAndReport } from '../examples/support/demo/report.ts';
import { shop } from '../examples/support/shop/client.ts';
import { packageFile } from '../src/files/package.ts';

/** The picture shows the first. `#` stands for the order. */
const TICKETS = [
  ['Climbing rope', 18_900, 'My rope (order #) arrived frayed, and I would not trust it. I would like my money back.'],
  ['Harness', 8900, 'The buckle of the harness in order # is bent. Please refund it.'],
  ['Helmet', 6000, 'Order # came with a crack in it. Please refund it.'],
  ['Tent', 24_900, 'I want to speak to a person about order #.'],
] as const;

const [executablePath] = ['chromium', 'chromium-browser'].flatMap((name) => findOnPath(name, process.env));
if (!executablePath) throw new Error('The picture needs chromium on PATH.');

const dataDir = await mkdtemp(join(tmpdir(), 'belay-picture-'));
const server = startDevServer(dataDir, console.error);
try {
  const belay = await server.ready;
  const access = await readDevAccess(dataDir);
  if (!belay || !access) throw new Error('"belay dev" did not start.');
  const reviews = [];
  for (const [index, [item, totalCents, text]] of TICKETS.entries()) {
    const from = `customer${index + 1}@example.com`;
    const order = await shop.placeOrder({
      customer: from,
      item,
      totalCents,
      status: 'delivered',
      address: '3 Hill Road',
    });
    const ticket = { caseId: `C-${4821 + index}`, from, text: text.replace('#', order.id) };
    reviews.push(...(await sendAndReport(belay, ticket)).reviews);
  }

  await using browser = await chromium.launch({ executablePath });
  const page = await browser.newPage({ viewport: { width: 1366, height: 740 }, deviceScaleFactor: 1.5 });
  await page.goto(`${access.url}/reviews/${reviews[0]?.id}`);
  await page.getByLabel('Access token').fill(access.token);
  await page.getByRole('button', { name: 'Sign in' }).click();
  await page.getByText('What changes').waitFor();
  // A trial click waits until the button is ready.
  await page.getByRole('button', { name: /^Approve/ }).click({ trial: true });
  await page.mouse.move(0, 0);
  await page.screenshot({ path: packageFile('docs/console.png'), animations: 'disabled' });
} finally {
  server.stop();
  await server.exited;
  await rm(dataDir, { recursive: true });
}
process.exit();
