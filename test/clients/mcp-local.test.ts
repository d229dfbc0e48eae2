// `belay mcp` with nothing running, on a copy of examples/mcp-files. It borrows the suite's Postgres and Temporal.
import { appendFileSync, cpSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { readDevAccess } from '../../app/local/dev-access.ts';
import { createClient } from '../../src/api/client.ts';
import { packageFile } from '../../src/files/package.ts';
import { project } from '../support/cli.ts';
import { eventually, freshEnvironment } from '../support/environment.ts';
import { command, statusOf, textOf, typescript } from './mcp/clients.ts';

test('an overwrite on the reference filesystem server outlives its clients, and is reviewed, applied and undone', async () => {
  const folder = await project({});
  const { dir, belay } = folder;
  onTestFinished(() => belay(['mcp', '--stop']).then(() => folder.remove()));
  cpSync(packageFile('examples/mcp-files'), dir, { recursive: true });
  for (const name of ['.bin', '@modelcontextprotocol'])
    symlinkSync(packageFile(`node_modules/${name}`), join(dir, 'node_modules', name));
  const config = join(dir, 'belay.config.ts');
  appendFileSync(config, "console.log('A line that is no message');\n");
  const note = () => readFileSync(join(dir, 'notes/todo.md'), 'utf8');
  const original = note();
  const settings = { ...command(['--config', config, '--port', '0'], await freshEnvironment()), cwd: '/' };
  const overwrite = { path: 'todo.md', content: 'Nothing to do.\n' };

  const [one, two] = await Promise.all([typescript(settings), typescript(settings)]);
  await Promise.all([one.client.listTools(), two.client.listTools()]);
  expect(textOf(await one.call('list_directory', { path: '.' }))).toContain('todo.md');
  expect((await one.call('read_text_file', { path: 'todo.md' })).structuredContent).toEqual({ content: original });
  expect(statusOf(await two.call('write_file', { path: 'new.md', content: 'New.\n' }))).toBe('applied');
  expect(readFileSync(join(dir, 'notes/new.md'), 'utf8')).toBe('New.\n');
  const held = await one.call('write_file', overwrite);
  expect([statusOf(held), note()]).toEqual(['in_review', original]);
  expect([...one.errors, ...two.errors]).toEqual([]);
  await Promise.all([one.client.close(), two.client.close()]);

  const { url } = (await readDevAccess(join(dir, '.belay'))) as { url: string };
  const agent = createClient({ url, token: readFileSync(join(dir, '.belay/mcp-assistant.token'), 'utf8') });
  await expect(agent.reviews.decide(held._meta['belay/review'], { decision: 'approve' })).rejects.toMatchObject({
    code: 'forbidden',
  });
  expect(await belay(['reviews', 'approve', held._meta['belay/review']])).toMatchObject({ code: 0 });
  await eventually(() => note() === overwrite.content);

  // The next client finds that the policy has changed, and so has Belay started again.
  const policy = join(dir, 'policy.yaml');
  writeFileSync(policy, readFileSync(policy, 'utf8').replace('list_directory, ', ''));
  const three = await typescript(settings);
  expect((await three.client.listTools()).tools.map(({ name }) => name)).toEqual([
    'read_text_file',
    'read_media_file',
    'write_file',
  ]);
  expect(textOf(await three.call('write_file', overwrite))).toContain('not done again');

  expect(await belay(['actions', 'undo', held._meta['belay/action']])).toMatchObject({ code: 0 });
  await eventually(() => note() !== overwrite.content);
  expect(note()).toBe(original);
}, 300_000);

test('a config that does not load, or that is not there, ends belay mcp with the cause', async () => {
  const folder = await project({ 'belay.config.ts': "throw new Error('No key for the bank');" });
  onTestFinished(() => folder.remove());
  const [broken, missing] = await Promise.all([
    folder.belay(['mcp']),
    folder.belay(['mcp', '--config', 'elsewhere/belay.config.ts']),
  ]);
  expect(broken).toMatchObject({ stdout: '', stderr: expect.stringContaining('No key for the bank') });
  expect(missing).toMatchObject({ code: 2, stdout: '', stderr: expect.stringContaining('There is no config at') });
});
