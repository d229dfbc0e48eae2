import { afterAll, beforeAll, expect, test } from 'vitest';
import { project, SHOP_PROJECT } from '../../support/cli.ts';

let shop: Awaited<ReturnType<typeof project>>;
beforeAll(async () => {
  const config = SHOP_PROJECT['belay.config.ts'];
  shop = await project({
    ...SHOP_PROJECT,
    'misspelt.ts': config.replace('policy.yaml', 'misspelt.yaml'),
    'misspelt.yaml': SHOP_PROJECT['policy.yaml'].replace('on: refund', 'on: refnd'),
    'no-undo.ts': config.replace(/undo: .*/, ''),
    'noisy.ts': `console.log('Connected to the shop');${config}`,
    'empty.ts': 'export const flows = 1 +',
  });
});
afterAll(() => shop.remove());

test('check passes a good project with no server', async () => {
  expect(await shop.belay(['check'])).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('1 flow, 1 agent, 1 tool, 1 action, 1 rule'),
    stderr: '',
  });
});

test('under --json, what the config prints goes to standard error', async () => {
  const { stdout, stderr } = await shop.belay(['check', '--config', 'noisy.ts', '--json']);
  expect(JSON.parse(stdout)).toMatchObject({ ok: true, flows: 1, actions: 1, rules: 1 });
  expect(stderr).toBe('Connected to the shop\n');
});

test.each([
  [
    'check --config misspelt.ts',
    1,
    'misspelt.yaml:5:5: There is no tool, action or agent "refnd". Did you mean "refund"?',
  ],
  ['dev --config misspelt.ts', 2, 'misspelt.yaml:5:5'],
  ['check --config no-undo.ts', 1, 'Action "refund": undo must be'],
  ['check --config empty.ts', 2, 'empty.ts does not load'],
  ['check --config nothing.ts', 2, 'There is no config'],
  ['worker', 2, 'DATABASE_URL is not set'],
  ['dev --port 70000', 2, 'from 0 to 65535'],
  ['runs list', 2, 'No "belay dev" is running'],
  ['runs list --url localhost:7420', 2, '--url is not an HTTP address'],
  ['token create --name x', 2, '--role'],
  ['rusn', 2, 'Did you mean runs'],
])('"belay %s" exits %i and names the cause', async (command, code, cause) => {
  expect(await shop.belay(command.split(' '))).toEqual({ code, stdout: '', stderr: expect.stringContaining(cause) });
});
