import { expect, onTestFinished, test } from 'vitest';
import { openSession } from '../../../../runtime/store/access/sessions.ts';
import { newToken, saveToken, tokensNamed } from '../../../../runtime/store/access/tokens.ts';
import { project, SHOP_PROJECT } from '../../../support/cli.ts';
import { useStage } from '../../../support/stage.ts';
import { bearer, send } from './support.ts';

const stage = useStage();

async function shop() {
  const made = await project(SHOP_PROJECT);
  onTestFinished(() => made.remove());
  return { ...made, token: (line: string) => made.belay(['token', ...line.split(' ')], stage.env) };
}

test('a token is made, listed without its secret, and revoked by id or by name', async () => {
  const { token } = await shop();
  const me = (secret: string) => send(`${stage.api.url}/v1/me`, bearer(secret.trim()));
  const { stdout: first } = await token('create --name app --can start --can undo,start --expires 90d');
  const [second, third] = [await stage.tokenFor('app', 'support'), await stage.tokenFor('app', 'support')];
  expect(first).toMatch(/^belay_\S{43}\n$/);
  expect(JSON.parse((await me(first)).body)).toMatchObject({ name: 'app', roles: [], permissions: ['start', 'undo'] });

  const [table, json] = await Promise.all([token('list'), token('list --json')]);
  expect(table.stdout).toMatch(/ app +- +start,undo +active +\S+ ago +in 90d +\S+ ago\n/);
  expect(table.stdout + json.stdout).not.toMatch(/belay_|[\da-f]{64}/);
  const listed = JSON.parse(json.stdout).items.find(({ can }) => can.length > 0);
  expect(Date.parse(listed.expiresAt) - Date.parse(listed.createdAt)).toBe(90 * 24 * 3600 * 1000);

  const statuses = () => Promise.all([first, second, third].map(async (secret) => (await me(secret)).status));
  expect((await token(`revoke ${listed.id.slice(0, 8)}`)).stdout).toBe(`Revoked ${listed.id} (app).\n`);
  expect(await statuses()).toEqual([401, 200, 200]);
  await token('revoke app');
  expect(await statuses()).toEqual([401, 401, 401]);
});

test("a token's holder is named when it is made, or later", async () => {
  const { token } = await shop();
  const holders = async () => (await tokensNamed(stage.db, ['laptop'], '')).map(({ holder }) => holder);
  await token('create --name laptop --role finance --holder sso:00u1');
  expect(await holders()).toEqual(['sso:00u1']);
  await token('assign laptop sso:00u2');
  expect(await holders()).toEqual(['sso:00u2']);
});

test('a token is bound to a tenant, and its name in another tenant is another caller', async () => {
  const { token } = await shop();
  const me = (secret: string) => send(`${stage.api.url}/v1/me`, bearer(secret.trim()));
  const { stdout: acme } = await token('create --name shop --role * --tenant acme');
  const globex = newToken();
  await saveToken(stage.db, globex, { name: 'shop', roles: ['*'], tenant: 'globex' });
  expect(JSON.parse((await me(acme)).body)).toMatchObject({ name: 'shop', tenant: 'acme' });

  expect((await token('revoke shop')).stderr).toContain('Add one of: --tenant "acme", --tenant "globex".');
  await token('revoke shop --tenant acme');
  expect([(await me(acme)).status, (await me(globex)).status]).toEqual([401, 200]);
});

test('revoking a name from the issuer ends its sessions', async () => {
  const { token } = await shop();
  await openSession(stage.db, { name: 'sso:clerk', roles: ['finance'] });
  expect((await token('revoke sso:clerk')).code).toBe(0);
  expect(await stage.db.rows(`SELECT 1 FROM belay.sessions WHERE name = 'sso:clerk'`)).toEqual([]);
});

test.each([
  ['create --name a --can strat', 2, 'Did you mean "start"?'],
  ['create --name a --expires 0d', 2, 'more than 0'],
  ['create --name sso:clerk', 2, 'kept for single sign-on'],
  ['assign nobody clerk', 1, 'No token has that name'],
  ['revoke nobody', 1, 'No token or session'],
])('"token %s" is refused', async (line, code, reason) => {
  expect(await (await shop()).token(line)).toEqual({ code, stdout: '', stderr: expect.stringContaining(reason) });
});

test('"dev" and "sign-in" print links that sign in, and a revoked dev token is replaced', async () => {
  const { start, belay, token } = await shop();
  async function dev() {
    const running = start(['dev', '--json', '--port', '0', '--no-worker'], stage.env);
    return { ...running, ...JSON.parse((await running.says('stdout', /^.*\n/))[0]) };
  }
  async function nameAfter(link: string) {
    const { cookie } = await send(link);
    return JSON.parse((await send(new URL('/v1/me', link).href, { cookie })).body).name;
  }
  const first = await dev();
  expect(first.signInUrl).not.toContain(first.token);
  expect(await nameAfter(first.signInUrl)).toBe('dev');
  expect(await nameAfter((await belay(['sign-in'])).stdout.trim())).toBe('dev');

  await token('revoke dev');
  await first.stop('SIGINT');
  const second = await dev();
  expect(await nameAfter(second.signInUrl)).toBe('dev');
  expect((await send(`${second.url}/v1/me`, bearer(first.token))).status).toBe(401);
});
