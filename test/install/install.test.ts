// Two installs, from a tarball and from Git, in folders outside the checkout. Each then runs on both versions of Node.
import { execFileSync } from 'node:child_process';
import { chmodSync, cpSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, relative } from 'node:path';
import { afterAll, afterEach, beforeAll, describe, expect, test } from 'vitest';
import { packageFile } from '../../src/files/package.ts';
import { describeContainers } from './containers.ts';
import { findLtsNode, type Machine, machineWith, machineWithNodeAlone, run, start, stopAll } from './machine.ts';

const checkout = packageFile('');
const root = mkdtempSync(join(tmpdir(), 'belay-install-'));
chmodSync(root, 0o755);
const ltsNode = await findLtsNode();
const here = machineWith(process.execPath);
const lts = ltsNode ? machineWith(ltsNode) : undefined;
const NPM_INSTALL = ['npm', 'install', '--engine-strict', '--no-audit', '--no-fund', '--prefer-offline'];
const manifest = JSON.parse(readFileSync(packageFile('package.json'), 'utf8'));
const FOR_FRAMEWORKS = ['./ai-sdk', './langgraph', './openai-agents'];
const FRAMEWORKS = ['ai', '@langchain/core', '@langchain/langgraph', '@openai/agents'];
const DRILL = ['drill', '--flow', 'support', '--inputs', 'inputs.jsonl'];

afterEach(stopAll);
afterAll(() => rmSync(root, { recursive: true, force: true }));

function folder(...names: string[]): string {
  mkdirSync(join(root, ...names), { recursive: true });
  return join(root, ...names);
}

/** A project, and the command that was installed at `installedIn`. */
function projectAt(dir: string, installedIn = dir) {
  const command = (args: string[]) => [join(installedIn, 'node_modules/.bin/belay'), ...args];
  const belay = (machine: Machine, ...args: string[]) => run(machine, dir, command(args));
  return {
    belay,
    attempt: (machine: Machine, ...args: string[]) => start(machine, dir, command(args)).ended,
    json: async (machine: Machine, ...args: string[]) => JSON.parse(await belay(machine, ...args, '--json')),
    async dev(machine: Machine) {
      const dev = start(machine, dir, command(['dev', '--json', '--port', '0']));
      return { ...dev, access: JSON.parse(await dev.firstLine()) };
    },
    credits: (orderId: string) =>
      readdirSync(folder(relative(root, dir), 'credits'))
        .map((file) => JSON.parse(readFileSync(join(dir, 'credits', file), 'utf8')))
        .filter((credit) => credit.orderId === orderId),
  };
}

type Project = ReturnType<typeof projectAt>;

async function askForCredit(project: Project, machine: Machine, orderId: string): Promise<string> {
  const input = JSON.stringify(`Order ${orderId} was late. I want $80.`);
  const { id, status } = await project.json(machine, 'runs', 'start', 'support', '--input', input, '--wait');
  expect({ status, credits: project.credits(orderId) }).toEqual({ status: 'waiting', credits: [] });
  return id;
}

async function approveAndUndo(project: Project, machine: Machine, runId: string, orderId: string) {
  const { items } = await project.json(machine, 'reviews', 'list', '--run', runId);
  await project.belay(machine, 'reviews', 'approve', items[0].id);
  await expect.poll(() => project.credits(orderId), { timeout: 120_000 }).toEqual([{ orderId, amount: 80 }]);
  const status = async () => (await project.json(machine, 'runs', 'show', runId)).status;
  await expect.poll(status, { timeout: 120_000 }).toBe('completed');
  await project.belay(machine, 'actions', 'undo', '--run', runId);
  await expect.poll(() => project.credits(orderId), { timeout: 120_000 }).toEqual([]);
}

async function expectConsole(signInUrl: string) {
  const signedIn = await fetch(signInUrl, { redirect: 'manual' });
  const headers = {
    cookie: signedIn.headers
      .getSetCookie()
      .map((cookie) => cookie.split(';')[0])
      .join('; '),
  };
  const get = (path: string) => fetch(new URL(path, signInUrl), { headers, redirect: 'manual' });
  const page = await (await get('/')).text();
  const assets = [...page.matchAll(/"(\/assets\/[^"]+)"/g)].map(([, path]) => String(path));
  expect(assets).toEqual(expect.arrayContaining([expect.stringMatching(/\.js$/), expect.stringMatching(/\.css$/)]));
  for (const path of [...assets, '/v1/reviews']) expect([path, (await get(path)).status]).toEqual([path, 200]);
}

function runsOnBothNodes(project: Project) {
  test.for([
    { name: `Node ${process.versions.node}`, machine: here, orderId: 'A1' },
    { name: 'the current LTS', machine: lts, orderId: 'A2' },
  ])('belay dev runs the project and its console on $name', async ({ machine, orderId }, { skip }) => {
    if (!machine) return skip('Set BELAY_LTS_NODE.');
    const dev = await project.dev(machine);
    await expectConsole(dev.access.signInUrl);
    await approveAndUndo(project, machine, await askForCredit(project, machine, orderId), orderId);
    expect(await dev.stop()).toMatchObject({ code: 0, stderr: expect.not.stringContaining('Warning') });
  });
}

const typeCheck = (dir: string, ...options: string[]) =>
  start(here, dir, ['node', packageFile('node_modules/typescript/bin/tsc'), ...options]).ended;

describe('from npm pack, into a CommonJS project', () => {
  const dir = folder('tarball');
  const project = projectAt(dir);
  let packed: string[];
  let tarballFile: string;

  beforeAll(async () => {
    const [tarball] = JSON.parse(await run(here, checkout, ['npm', 'pack', '--json', '--pack-destination', root]));
    packed = tarball.files.map(({ path }: { path: string }) => path);
    tarballFile = join(root, tarball.filename);
    writeFileSync(join(dir, 'package.json'), '{ "type": "commonjs" }');
    await run(here, dir, [...NPM_INSTALL, tarballFile]);
    await run(here, dir, ['npx', '--no', 'belay', 'init']);
  });

  test('the package holds what runs, and no source, test or data', () => {
    const shipped =
      /^(dist\/\w.*\.(js|d\.ts)|dist\/console\/.*|runtime\/store\/migrations\/.*\.sql|deploy\/.*|examples\/starter\/[^.].*|LICENSE|README\.md|(package|policy\.schema)\.json)$/;
    expect(packed.filter((path) => !shipped.test(path))).toEqual([]);
  });

  test('the project type-checks', async () => {
    expect(await typeCheck(dir)).toMatchObject({ code: 0, stdout: '' });
  });

  /** Loads these entry points in `inner`, and returns the errors of a strict check of their declarations. */
  async function loadAndCheck(inner: string, names: string[]) {
    const source = names.map((path, index) => `export * as entry${index} from '${join('belay-agents', path)}';`);
    for (const file of ['all.mts', 'all.mjs']) writeFileSync(join(inner, file), source.join('\n'));
    await run(here, inner, ['node', 'all.mjs']);
    const compilerOptions = { module: 'nodenext', target: 'es2023', types: ['node'], strict: true, noEmit: true };
    writeFileSync(join(inner, 'tsconfig.json'), JSON.stringify({ compilerOptions, files: ['all.mts'] }));
    const { stdout, stderr } = await typeCheck(inner, '--listFiles');
    expect({ stdout, stderr }).toEqual({ stdout: expect.stringContaining('belay-agents/dist/src/api/'), stderr: '' });
    return stdout.split('\n').filter((line) => /error TS/.test(line));
  }

  test('every entry point loads with no framework installed, and its declarations pass a strict check', async () => {
    const names = Object.keys(manifest.exports).filter(
      (path) => !path.endsWith('.json') && !FOR_FRAMEWORKS.includes(path),
    );
    const errors = await loadAndCheck(folder('tarball', '.entries'), names);
    // The Temporal SDK's own declarations do not pass with every version of @types/node.
    expect(errors.filter((line) => !line.includes('/@temporalio/'))).toEqual([]);
  });

  test("those for frameworks do so beside their frameworks, and need neither Temporal nor Postgres's driver", async () => {
    // A copy of the package, with none of its dependencies but those that are named here.
    const inner = folder('frameworks');
    const packages = [
      ...FRAMEWORKS,
      '@types/node',
      'zod',
      'eventsource-parser',
      'fastest-levenshtein',
      'safe-stable-stringify',
    ];
    const versions = { ...manifest.dependencies, ...manifest.devDependencies };
    await run(here, inner, [...NPM_INSTALL, '--prefix', inner, ...packages.map((name) => `${name}@${versions[name]}`)]);
    cpSync(join(dir, 'node_modules/belay-agents'), join(inner, 'node_modules/belay-agents'), { recursive: true });
    const errors = await loadAndCheck(inner, ['./client', ...FOR_FRAMEWORKS]);
    // What is wrong within a framework's own declarations is not ours to mend.
    expect(errors.filter((line) => !/^node_modules\/(?!belay-agents\/)/.test(line))).toEqual([]);
  });

  runsOnBothNodes(project);

  test('a process that is asked to export traces names the packages to install', async () => {
    const tracing = { env: { ...here.env, OTEL_EXPORTER_OTLP_ENDPOINT: 'http://127.0.0.1:4318' } };
    const stderr = expect.stringMatching(/Exporting traces needs[^]*npm install .*sdk-trace-node@.*otlp-proto@/);
    expect(await project.attempt(tracing, 'worker')).toMatchObject({ code: 2, stderr });
  });

  describeContainers(folder('containers'), dir, () => tarballFile);

  describe('on a machine with Node alone', () => {
    const home = folder('alone');
    const bare = projectAt(join(home, 'project'), dir);
    let alone: Awaited<ReturnType<typeof machineWithNodeAlone>>;

    beforeAll(async () => {
      alone = await machineWithNodeAlone(home);
      if (alone.account) execFileSync('chown', ['-hR', `${alone.account.uid}:${alone.account.gid}`, home]);
      // Here the project has no node_modules, as with a Belay that is installed globally.
      await projectAt(home, dir).belay(alone, 'init', 'project');
      // The tests below depend on the command that the error gives for installing PGlite.
      const { stderr } = await bare.attempt(alone, 'dev');
      const [, pglite] = /npm install (@electric-sql\/pglite@[\d.]+)/.exec(stderr) ?? [];
      if (!pglite) throw new Error(`belay dev did not ask for PGlite:\n${stderr}`);
      await run(here, dir, [...NPM_INSTALL, pglite]);
      // That start may have installed the Temporal CLI, which a test wants to see happen.
      rmSync(alone.env.BELAY_CACHE_DIR, { recursive: true, force: true });
    });

    test.each([[['dev', '--no-worker']], [[...DRILL, '--pack', 'crashes']]])('%j exits with 2', async (args) => {
      const stderr = expect.stringMatching(/needs a Postgres server[^]*apt install postgresql/);
      expect(await bare.attempt(alone, ...args)).toMatchObject({ code: 2, stdout: '', stderr });
    });

    test("belay dev uses PGlite and the SDK's Temporal, and an open review survives SIGKILL", async () => {
      const first = await bare.dev(alone);
      expect(first.output.stderr).toContain('No Postgres server was found, so Belay uses PGlite');
      expect(first.output.stderr).toContain('Installing the Temporal CLI through the Temporal SDK');
      expect(alone.downloads).toEqual([]);
      const runId = await askForCredit(bare, alone, 'B1');
      const token = (await bare.belay(alone, 'token', 'create', '--name', 'ci', '--role', 'finance')).trim();
      await first.stop('SIGKILL');

      const second = await bare.dev(alone);
      expect(second.output.stderr).toContain('Using PGlite');
      const headers = { authorization: `Bearer ${token}` };
      expect((await fetch(`${second.access.url}/v1/reviews`, { headers })).status).toBe(200);
      await expectConsole((await bare.belay(alone, 'sign-in')).trim());
      await approveAndUndo(bare, alone, runId, 'B1');
      expect(await second.stop()).toMatchObject({ code: 0 });
    });

    test('belay test passes the cases', async () => {
      const stderr = expect.stringContaining('uses PGlite');
      expect(await bare.attempt(alone, 'test', '-k', '1')).toMatchObject({ code: 0, stderr });
    });

    test('a drill without crashes runs', async () => {
      const report = await bare.json(alone, ...DRILL, '--pack', 'actions', '--runs', '4');
      expect(report).toMatchObject({ runs: 4, safe_rate: 1 });
    });

    test('npm start plays its scenes', async () => {
      // As ourselves, since it runs in the checkout.
      const machine = await machineWithNodeAlone(folder('start'));
      const command = ['npm', 'start', '--', '--data-dir', join(root, 'start/data')];
      const stderr = expect.stringMatching(/(?=[^]*uses PGlite)(?=[^]*through the Temporal SDK)/);
      expect(await start({ env: machine.env }, checkout, command).ended).toMatchObject({ code: 0, stderr });
      expect(machine.downloads).toEqual([]);
    });
  });
});

describe('from a git URL, into an empty folder', () => {
  const dir = folder('git');
  const project = projectAt(join(dir, 'agents'), dir);

  beforeAll(async () => {
    // A repository of its own, so that what is not committed yet is tested too.
    const repository = join(root, 'repository');
    const filter = (path: string) => !/(^|\/)(node_modules|dist|\.git|\.belay)$/.test(relative(checkout, path));
    cpSync(checkout, repository, { recursive: true, filter });
    const git = ['git', '-c', 'user.name=test', '-c', 'user.email=test@example.com', '-c', 'commit.gpgsign=false'];
    for (const args of [['init'], ['add', '.'], ['commit', '-m', 'Test']])
      await run(here, repository, [...git, ...args]);
    await run(lts ?? here, dir, [...NPM_INSTALL, '--prefix', dir, `git+file://${repository}`]);
    await run(lts ?? here, dir, ['npx', '--no', 'belay', 'init', 'agents']);
  });

  test('the project type-checks', async () => {
    expect(await typeCheck(join(dir, 'agents'))).toMatchObject({ code: 0, stdout: '' });
  });

  runsOnBothNodes(project);
});
