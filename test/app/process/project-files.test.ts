import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { Command } from 'commander';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { chooseVariables, loadEnvFile, parseEnvFile } from '../../../app/process/env-file.ts';
import { importDefault } from '../../../app/process/load-config.ts';

function folder(files: Record<string, string | Buffer>) {
  const dir = mkdtempSync(join(tmpdir(), 'belay-files-'));
  onTestFinished(() => rmSync(dir, { recursive: true }));
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(dir, name)), { recursive: true });
    writeFileSync(join(dir, name), content);
  }
  return dir;
}

describe('.env', () => {
  test.each([
    ['export A=1\nexport   B = 2 ', { A: '1', B: '2' }],
    [`A="x # y" # why\nB='$C'\nC=a#b\nD={"a":"b"}`, { A: 'x # y', B: '$C', C: 'a', D: '{"a":"b"}' }],
    ['A="one\n  B=two"\nC="x\\ny"', { A: 'one\n  B=two', C: 'x\ny' }],
    ['A=1\n   \n  # B=2\nstray words\nC=3\n# D=4', { A: '1', C: '3' }],
    ['A=\nB=""\nC= # later\nD=1\nD=2', { D: '2' }],
    ['A\u00A0=\u00A01\u00A0\n\uFEFFB=2\nC: 3\nhttps://example.com', { A: '1', B: '2', C: '3' }],
    ['A="{\\"key\\":\\"x\\\\ny\\"}"\nB="C:\\data\\"', { A: '{"key":"x\\ny"}', B: 'C:\\data\\' }],
  ])('%j is read as %j', (text, variables) => expect(parseEnvFile(text)).toEqual(variables));

  test.each(['B="secret\nC="2"', 'B="secret\nC=2', "B='secret''s'", 'B=“secret”'])(
    '%j is refused with its line, and without its value',
    async (text) => {
      const { message } = await loadEnvFile(folder({ '.env': `A=1\n${text}\n` })).catch((error) => error);
      expect(message).toContain('the quotes of B, on line 2,');
      expect(message).not.toContain('secret');
    },
  );

  test('a line that PowerShell has appended in UTF-16 is not passed over', async () => {
    const content = Buffer.concat([Buffer.from('A=1\n'), Buffer.from('B=2\r\n', 'utf16le')]);
    await expect(loadEnvFile(folder({ '.env': content }))).rejects.toThrow('Save it as UTF-8');
  });

  test.each(['utf8', 'utf16le'])('with a byte-order mark and CRLF, in %s, it loses no variable', async (encoding) => {
    const [first, second] = [`FIRST_${encoding}`, `SECOND_${encoding}`];
    await loadEnvFile(folder({ '.env': Buffer.from(`\uFEFF${first}=1\r\n${second}="2"\r\n`, encoding) }));
    expect([process.env[first], process.env[second]]).toEqual(['1', '2']);
  });

  test('a folder of that name is passed over, and bytes that are no text are an error', async () => {
    expect((await loadEnvFile(folder({ '.env/pyvenv.cfg': '' }))).taken).toEqual({});
    await expect(loadEnvFile(folder({ '.env': Buffer.from('A=\xE9', 'latin1') }))).rejects.toThrow('not UTF-8');
  });

  test("one project is not run with another's value", async () => {
    await loadEnvFile(folder({ '.env': 'CLASHING_SHOP=a' }));
    await expect(loadEnvFile(folder({ '.env': 'CLASHING_SHOP=b' }))).rejects.toThrow('CLASHING_SHOP different values');
  });

  const SERVERS = { DATABASE_URL: 'postgres://db', PGSSLMODE: 'require', TEMPORAL_ADDRESS: 't:1', BELAY_SECRET: 's' };
  const API = { BELAY_URL: 'https://a', BELAY_TOKEN: 't' };
  const KEY = { OPENAI_API_KEY: 'k' };
  const ALL = { ...SERVERS, ...API, ...KEY };
  test.each([
    ['a local command takes nothing that leads to a deployment', ALL, {}, [], KEY],
    ['a client takes the API and no server', ALL, {}, ['api'], { ...API, ...KEY }],
    ['a worker takes the servers', ALL, {}, ['servers'], { ...SERVERS, ...KEY }],
    ['a real variable wins, even an empty one', KEY, { OPENAI_API_KEY: '' }, [], {}],
    ["a DATABASE_URL with no Temporal is another application's", { DATABASE_URL: 'x' }, {}, ['servers'], {}],
    [
      "another database does not get the file's Temporal",
      SERVERS,
      { DATABASE_URL: 'postgres://other' },
      ['servers'],
      {},
    ],
    ["another Temporal does not get the file's database", SERVERS, { TEMPORAL_ADDRESS: 't:2' }, ['servers'], {}],
    [
      'another user of the same database gets the rest',
      SERVERS,
      { DATABASE_URL: 'postgres://owner@db' },
      ['servers'],
      { ...SERVERS, DATABASE_URL: undefined },
    ],
    ['a token goes to no other address than its own', API, { BELAY_URL: 'https://b' }, ['api'], {}],
    ['a token with no address is not used on belay dev', { BELAY_TOKEN: 't' }, {}, ['api'], {}],
    [
      'a token goes to the address that the user names',
      { BELAY_TOKEN: 't' },
      { BELAY_URL: 'b' },
      ['api'],
      { BELAY_TOKEN: 't' },
    ],
    ['a setting holds locally if the file names no deployment', { BELAY_SECRET: 's' }, {}, [], { BELAY_SECRET: 's' }],
  ])('%s', (_title, file, env, reach, taken) => expect(chooseVariables(file, env, reach).taken).toEqual(taken));

  test.each([
    ['runs', [], 'https://a'],
    ['runs', ['--data-dir', 'stopped'], undefined],
    ['mcp', [], undefined],
  ])('with no belay dev running, "%s" %j takes %s for its address', async (name, flags, address) => {
    const dir = folder({ '.env': 'BELAY_URL=https://a' });
    const said = vi.spyOn(console, 'error').mockImplementation(() => {});
    vi.stubEnv('BELAY_URL', undefined);
    const program = new Command('belay');
    program
      .command(name)
      .option('--url <url>')
      .option('--config <file>', '', join(dir, 'belay.config.ts'))
      .option('--data-dir <dir>', '', join(dir, '.belay'))
      .action((_options, command) => readEnvFileFor(command));
    // A copy of its own, since the module remembers which variables a file has set.
    vi.resetModules();
    const { readEnvFileFor } = await import('../../../app/cli/env-file.ts');
    await program.parseAsync([name, ...flags], { from: 'user' });
    const taken = process.env.BELAY_URL;
    vi.unstubAllEnvs();
    said.mockRestore();
    expect(taken).toBe(address);
  });
});

describe('tsconfig paths', () => {
  test('a file, and what it imports, follow the paths of a tsconfig above it that extends another', async () => {
    const dir = folder({
      'base.json': '{ /* shared */ "compilerOptions": { "paths": { "@/*": ["./src/*"] } }, }',
      'tsconfig.json': '{ "extends": "./base.json" }',
      'src/cap.ts': 'export const cap: number = 50;',
      'src/shop/index.ts': "export { cap } from '@/cap.js';",
      'agents/drill.ts': "import { cap } from '@/shop'; export default { cap };",
    });
    expect(await importDefault(join(dir, 'agents/drill.ts'), 'drill')).toEqual({ cap: 50 });
  });

  test('a tsconfig that cannot be read stops only a file that needs it, and is named', async () => {
    const dir = folder({
      'tsconfig.json': '{ "extends": "@tsconfig/not-installed" }',
      'plain.ts': 'export default { cap: 1 };',
      'aliased.ts': "export { default } from '@/plain';",
    });
    expect(await importDefault(join(dir, 'plain.ts'), 'world')).toEqual({ cap: 1 });
    await expect(importDefault(join(dir, 'aliased.ts'), 'world')).rejects.toMatchObject({
      fix: expect.stringMatching(/tsconfig\.json.*not-installed/),
    });
  });
});
