// The README's way in for an agent that exists already, run as it is printed, and a drill of the same config.
import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { promisify } from 'node:util';
import { Webhook } from 'standardwebhooks';
import { afterAll, expect, onTestFinished, test } from 'vitest';
import { packageFile } from '../../src/files/package.ts';
import { project } from '../support/cli.ts';
import { eventually } from '../support/environment.ts';

const section = readFileSync(packageFile('README.md'), 'utf8')
  .split('\n## ')
  .find((part) => part.startsWith('In front of'));
const [config, commands] = ['ts', 'sh'].map(
  (language) => new RegExp(`\`\`\`${language}\n(.*?)\`\`\``, 's').exec(section)[1],
);
const systems = `
  import { appendFileSync } from 'node:fs';
  export const bank = { refund: ({ amountCents }) => (appendFileSync('bank.txt', amountCents + '\\n'), { id: 'rf-1' }) };`;

const user = await project({ 'belay.config.ts': config, 'systems.ts': systems, 'bank.txt': '' });
afterAll(() => user.remove());
const paid = () => readFileSync(join(user.dir, 'bank.txt'), 'utf8');

async function dev(...options: string[]) {
  const running = user.start(['dev', '--port', '0', '--json', ...options]);
  onTestFinished(() => running.stop('SIGTERM'));
  return JSON.parse((await running.says('stdout', /^\{.*\}$/m))[0]);
}

/** Only the port and the path of the command differ from what is printed. */
async function type(lines: string, url: string) {
  const npx = `npx() { shift; "$NODE" "$BELAY" "$@"; }\n`;
  const env = { PATH: process.env.PATH, NODE: process.execPath, BELAY: packageFile('dist/app/cli/main.js') };
  const script = npx + lines.replace(/127\.0\.0\.1:\d+/, new URL(url).host);
  return JSON.parse((await promisify(execFile)('bash', ['-ec', script], { cwd: user.dir, env })).stdout);
}

test('the lines are under twenty, pay a small refund once, and hold a large one until a webhook tells of its end', async () => {
  expect((config + commands).split('\n').filter(Boolean).length).toBeLessThan(20);
  const [first, ...rest] = commands.split('\n');
  expect(first).toMatch(/^npx belay dev +#/);
  const lines = rest.join('\n');

  const secret = `whsec_${Buffer.alloc(32, 1).toString('base64')}`;
  const heard = [];
  const receiver = createServer((request, response) => {
    void text(request).then((body) => {
      heard.push(new Webhook(secret).verify(body, request.headers).data.details);
      return response.end();
    });
  }).listen(0, '127.0.0.1');
  onTestFinished(() => receiver.close());
  await once(receiver, 'listening');
  const webhook = {
    name: 'agent',
    url: `http://127.0.0.1:${receiver.address().port}`,
    secret,
    events: ['action.ended'],
  };
  await user.write(
    'told.ts',
    `import config from './belay.config.ts'; export default { ...config, webhooks: [${JSON.stringify(webhook)}] };`,
  );
  const { url } = await dev('--config', 'told.ts');

  const small = await type(lines, url);
  expect(small).toMatchObject({ status: 'applied', result: { id: 'rf-1' } });
  expect(await type(lines, url)).toEqual(small);
  const large = await type(lines.replace('1200', '7000').replace('812', '813'), url);
  expect([large.status, paid()]).toEqual(['in_review', '1200\n']);

  expect((await user.belay(['reviews', 'approve', large.reviewId])).code).toBe(0);
  await eventually(() => heard.length === 2);
  expect(heard).toContainEqual({ id: large.id, name: 'refund', status: 'applied' });
  expect(paid()).toBe('1200\n7000\n');
});

test('a drill takes calls as its inputs, and its faults reach their writes', async () => {
  await user.write(
    'calls.jsonl',
    JSON.stringify({ input: { name: 'refund', input: { orderId: '{{run}}', amountCents: 5 } } }),
  );
  await user.write(
    'rules.yaml',
    '[{ id: lost, target: tool_execution, inject: { type: action_fault, fault: reply_lost } }]',
  );
  const drill = [
    'drill',
    '--flow',
    'outside:support',
    '--inputs',
    'calls.jsonl',
    '--rule-file',
    'rules.yaml',
    ...['--runs', '2', '--json'],
  ];
  const { code, stdout, stderr } = await user.belay(drill);
  expect([code, stderr]).toEqual([0, expect.any(String)]);
  expect(JSON.parse(stdout).verdicts).toMatchObject({ silently_wrong: 0, escalated: 2 });
});
