// What `belay init` writes for each model, and what the commands take from `.env`. The provider is a loopback stand-in.
import { spawnSync } from 'node:child_process';
import { appendFileSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import pg from 'pg';
import { expect, onTestFinished, test } from 'vitest';
import { MODEL_KINDS } from '../../app/cli/starter-models.ts';
import { packageFile } from '../../src/files/package.ts';
import { project } from '../support/cli.ts';
import { freshEnvironment } from '../support/environment.ts';
import { anthropicMessage, providerServer } from '../support/provider-server.ts';

async function emptyProject() {
  const made = await project({});
  onTestFinished(() => made.remove());
  for (const scope of ['@ai-sdk', '@types'])
    symlinkSync(packageFile(`node_modules/${scope}`), join(made.dir, 'node_modules', scope));
  return made;
}

async function isMigrated(connectionString: string) {
  const client = new pg.Client({ connectionString });
  await client.connect();
  const { rows } = await client.query("SELECT to_regclass('belay.runs') AS runs").finally(() => client.end());
  return rows[0].runs !== null;
}

test('the project of each model type-checks, and loads with no key', async () => {
  const { dir, belay, write } = await emptyProject();
  for (const [index, model] of [...MODEL_KINDS, 'mine@http://127.0.0.1:8080/v1'].entries()) {
    expect(await belay(['init', `p${index}`, '--model', model])).toMatchObject({ code: 0 });
    expect(await belay(['check', '--config', `p${index}/belay.config.ts`])).toMatchObject({ code: 0, stderr: '' });
  }
  await write(
    'tsconfig.json',
    JSON.stringify({ extends: './p0/tsconfig.json', compilerOptions: { noUnusedLocals: true } }),
  );
  const tsc = spawnSync(packageFile('node_modules/.bin/tsc'), ['--listFiles'], { cwd: dir, encoding: 'utf8' });
  expect(tsc.stdout.match(/belay\.config\.ts$/gm)).toHaveLength(MODEL_KINDS.length + 1);
  expect(tsc).toMatchObject({ status: 0 });
});

test("a provider's project gives a credit with the key in .env, and leaves the servers of that file alone", async () => {
  const { dir, belay, start } = await emptyProject();
  const calling = (name: string, input: object) =>
    anthropicMessage([{ type: 'tool_use', id: `toolu_${name}`, name, input }], 'tool_use');
  const provider = await providerServer(
    calling('giveCredit', { orderId: 'A1', amount: 20 }),
    calling('finish', { output: 'You have $20.', confidence: 1 }),
  );
  const { stdout } = await belay(['init', '--model', 'anthropic']);
  expect(stdout).toMatch(/Set ANTHROPIC_API_KEY in \.env[^]*npm install zod@4 @ai-sdk\/anthropic@3/);
  const { baseURL, apiKey } = provider.at('anthropic');
  const { DATABASE_URL, TEMPORAL_ADDRESS } = await freshEnvironment();
  const file = join(dir, '.env');
  writeFileSync(file, readFileSync(file, 'utf8').replace('KEY=', `KEY=${apiKey}\nANTHROPIC_BASE_URL=${baseURL}`));
  appendFileSync(file, `DATABASE_URL=${DATABASE_URL}\nBELAY_URL=${baseURL}\nBELAY_TOKEN=another\n`);
  const createToken = () => belay(['token', 'create', '--name', 'app', '--can', 'start']);
  expect(await createToken()).toMatchObject({ code: 2, stderr: expect.stringContaining("another application's") });

  appendFileSync(file, `TEMPORAL_ADDRESS=${TEMPORAL_ADDRESS}\n`);
  // As a config that imports dotenv does.
  appendFileSync(join(dir, 'belay.config.ts'), 'process.loadEnvFile();');
  const dev = start(['dev', '--port', '0']);
  await dev.says('stdout', /ready/);
  await dev.says('stderr', /Took ANTHROPIC_API_KEY, ANTHROPIC_BASE_URL from \.env\. Left out DATABASE_URL, BELAY_URL/);
  const run = await belay(['runs', 'start', 'support', '--input', '"Order A1 was late. I want $20."', '--wait']);
  expect(run).toMatchObject({ code: 0, stderr: expect.stringContaining('not the BELAY_URL of .env') });
  const credits = readdirSync(join(dir, 'credits')).map((name) => readFileSync(join(dir, 'credits', name), 'utf8'));
  expect(credits).toEqual(['{"orderId":"A1","amount":20}']);
  expect(provider.requests.map(({ body }) => body.model)).toEqual(['claude-sonnet-4-5', 'claude-sonnet-4-5']);
  expect(await createToken()).toMatchObject({ code: 0 });
  expect(await isMigrated(DATABASE_URL)).toBe(false);

  const { stderr } = await belay(['migrate']);
  expect(stderr).toMatch(/^Took DATABASE_URL \(127\.0\.0\.1:\d+\/\w+\) and TEMPORAL_ADDRESS \(\S+\) from \.env\.\n$/);
  expect(await isMigrated(DATABASE_URL)).toBe(true);
});

test('the workers that a drill starts follow tsconfig paths, and get the keys of .env and none of its servers', async () => {
  const { dir, belay, write } = await emptyProject();
  await belay(['init']);
  await write('tsconfig.json', '{ "compilerOptions": { "paths": { "@/*": ["./*"] } } }');
  await write(
    'seen.ts',
    `import { appendFileSync } from 'node:fs';
    appendFileSync('seen.txt', [process.argv[2], process.env.SHOP_KEY, process.env.BELAY_TASK_QUEUE] + '\\n');`,
  );
  appendFileSync(join(dir, 'belay.config.ts'), "import '@/seen';");
  const { DATABASE_URL, TEMPORAL_ADDRESS } = await freshEnvironment();
  await write(
    '.env',
    `SHOP_KEY=k\nDATABASE_URL=${DATABASE_URL}\nTEMPORAL_ADDRESS=${TEMPORAL_ADDRESS}\nBELAY_TASK_QUEUE=live`,
  );
  const drill = ['drill', '--flow', 'support', '--inputs', 'inputs.jsonl', '--only', '1', '--pack', 'crashes'];
  expect(await belay([...drill, '--runs', '1'])).toMatchObject({ code: 0 });
  const seen = readFileSync(join(dir, 'seen.txt'), 'utf8').trim().split('\n');
  expect([...new Set(seen)]).toEqual(['drill,k,', 'worker,k,']);
  expect(await isMigrated(DATABASE_URL)).toBe(false);
});
