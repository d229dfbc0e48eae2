import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { createClient } from '../../src/api/client.ts';
import { packageFile } from '../../src/files/package.ts';
import { badShop, named } from '../support/bad-shop.ts';
import { eventually } from '../support/environment.ts';

const CALLBACKS = 'model schema title key resource snapshot guard preview execute receipt route'.split(' ');

test('a rejected promise, a floating one or a timer that throws, in any callback, harms only its own run', async (context) => {
  const shop = await badShop(context);
  const worker = await shop.process('worker');
  const healthy = named('healthy', 10);
  const bad = CALLBACKS.flatMap((callback) => ['rejects', 'floats', 'timer'].map((fault) => `${callback}:${fault}`));
  const [ids, badIds] = await Promise.all([shop.start(healthy), shop.start(bad)]);
  badIds.push(await shop.stage.start({ account: 'instructions:timer' }));
  bad.push('instructions:timer');
  await shop.go();
  await shop.expectUnharmed(healthy, ids);
  const runs = await Promise.all(badIds.map((id) => shop.stage.rested(id)));
  expect(new Set(shop.lines('faults.txt'))).toEqual(new Set(bad));

  // Were the promise taken for a key, all writes would share it.
  expect(runs[bad.indexOf('key:rejects')].actions).toMatchObject([
    { status: 'denied', error: { message: expect.stringContaining('The key of "pay" returned a promise') } },
  ]);
  for (const account of ['title:rejects', 'execute:floats', 'execute:timer']) {
    expect(runs[bad.indexOf(account)].actions).toMatchObject([{ status: 'applied' }]);
  }
  const { code, stderr } = await worker.stop('SIGTERM');
  expect(code).toBe(0);
  const strays = stderr.match(/.*left an error behind.*/g).map((line) => JSON.parse(line));
  expect(strays).toContainEqual(
    expect.objectContaining({ runId: badIds[bad.indexOf('title:timer')], callback: 'The title of "pay"' }),
  );
  expect(strays.filter(({ runId }) => !badIds.includes(runId))).toEqual([]);
});

test('a schema that leaves an error behind does not end the API', async (context) => {
  const shop = await badShop(context);
  const api = await shop.process('serve', '--port', '0');
  const client = createClient({ url: api.url, token: shop.stage.token });
  for (const account of ['start:floats', 'start:timer', 'healthy'])
    await client.runs.start({ flow: 'shop', input: { account } });
  await api.says('stderr', /(The inputSchema of flow \\"shop\\".*left an error behind[^]*){2}/);
  expect((await api.stop('SIGTERM')).code).toBe(0);
});

test('a callback that never returns holds up neither other runs, nor its cancel, nor a shutdown', async (context) => {
  const shop = await badShop(context);
  const worker = await shop.process('worker');
  await shop.go();
  const hanging = ['schema:hangs', 'schema:hangs:too', 'route:hangs', 'model:hangs'];
  const [kept, ...cancelled] = await shop.start(hanging);
  await eventually(() => shop.lines('faults.txt').length === hanging.length);
  await shop.expectUnharmed(['healthy'], await shop.start(['healthy']));

  await Promise.all(cancelled.map((id) => shop.stage.client.runs.cancel(id)));
  for (const id of cancelled) expect((await shop.stage.closed(id)).status).toBe('cancelled');
  expect((await worker.stop('SIGTERM')).code).toBe(0);
  // Neither waited for the schema's time limit, after which its model would have been told.
  for (const id of [kept, cancelled[0]]) expect(await shop.stage.trace(id, 'call-result')).toEqual([]);
});

test("an application's own uncaught error ends it, as it would without Belay", async () => {
  const program = `
    import { catchStrayErrors } from '${packageFile('dist/app/process/watchdog.js')}';
    import { callNow } from '${packageFile('dist/src/callbacks/callback.js')}';
    catchStrayErrors({ error: ({ callback }) => console.log(callback) });
    callNow('A title', () => void setTimeout(() => { throw new Error('Of a callback'); }));
    setTimeout(() => { throw new Error('Of the application'); }, 20);`;
  await expect(promisify(execFile)(process.execPath, ['--input-type=module', '-e', program])).rejects.toMatchObject({
    code: 1,
    stdout: 'A title\n',
    stderr: expect.stringContaining('Error: Of the application'),
  });
});
