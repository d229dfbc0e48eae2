// deploy/docker with NO container engine: compose.ts says what stands in for one. Postgres and Temporal are this
// machine's, so their images, Temporal's schema, volumes and the network between containers are not tried.
import { randomBytes } from 'node:crypto';
import { cpSync, mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import pg from 'pg';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { findTemporal } from '../../app/local/find-temporal.ts';
import { type LocalServers, startLocalServers } from '../../app/local/servers.ts';
import { createClient } from '../../src/api/client.ts';
import { packageFile } from '../../src/files/package.ts';
import { buildImage, container, inStartOrder } from './compose.ts';
import { context, fromCondaForge, machineWith, run, start } from './machine.ts';

const [, major] = /^FROM node:(\d+)/m.exec(readFileSync(packageFile('deploy/docker/Dockerfile'), 'utf8'));
const node = await fromCondaForge({ cacheName: `nodejs-${major}`, spec: `nodejs=${major}`, program: 'node' });
const compose = await fromCondaForge({
  cacheName: 'docker-compose',
  spec: 'docker-compose',
  program: 'docker-compose',
});

/** The development server has "default" from the start, so that making it would go untried. */
const NAMESPACE = 'made-by-compose';

/** What may lie about in a project, and must not reach a registry of images. */
const PRIVATE = [
  ...['.belay/dev.json', 'sub/.belay/dev.json', '.git/config', '.env.production', 'sub/.env', '.envrc', '.npmrc'],
  ...['.netrc', '.aws/credentials', 'belay.env.bak', 'tls/client.key', 'tls/client.pem', 'tls/client.p12'],
  ...['belay.dump', 'compose.production.yaml', 'node_modules/of-the-host.js'],
];

/** `installedIn` has Belay installed from `tarball()`, by the time that these tests begin. */
export function describeContainers(root: string, installedIn: string, tarball: () => string) {
  describe.skipIf(!node || !compose)('deploy/docker, acted out with no container engine', () => {
    const project = join(root, 'project');
    const secret = () => randomBytes(24).toString('hex');
    const secrets = { belayDb: secret(), temporalDb: secret(), seal: secret(), model: secret(), bank: secret() };
    const host = machineWith(node ?? process.execPath);
    const config = (...flags: string[]) =>
      start(host, project, [compose, ...flags, 'config', '--format', 'json']).ended;
    let services;
    let image: Awaited<ReturnType<typeof buildImage>>;
    let servers: LocalServers | undefined;

    beforeAll(async () => {
      const installed = (path: string) => join(installedIn, 'node_modules', path);
      await run(host, installedIn, [installed('.bin/belay'), 'init', project]);
      cpSync(tarball(), join(project, basename(tarball())));
      const lockOnly = ['--package-lock-only', '--prefer-offline', '--no-audit'];
      await run(host, project, ['npm', 'install', ...lockOnly, `./${basename(tarball())}`, 'zod@4']);
      cpSync(installed('belay-agents/deploy/docker'), project, { recursive: true });
      const files = {
        ...Object.fromEntries(PRIVATE.map((path) => [path, secret()])),
        '.env': `BELAY_DB_PASSWORD=${secrets.belayDb}\nTEMPORAL_DB_PASSWORD=${secrets.temporalDb}\n`,
        'belay.env': `BELAY_SECRET=${secrets.seal}\n`,
        'agents.env': `MODEL_KEY=${secrets.model}\n`,
        'writes.env': `BANK_KEY=${secrets.bank}\n`,
      };
      for (const [path, text] of Object.entries(files)) {
        mkdirSync(dirname(join(project, path)), { recursive: true });
        writeFileSync(join(project, path), text, { mode: 0o600 });
      }
      const { stdout, ...ended } = await config();
      if (ended.code !== 0 || ended.stderr) throw new Error(`Compose objects to the file:\n${ended.stderr}`);
      // It prints a dollar sign doubled, as the file has it.
      ({ services } = JSON.parse(stdout.replaceAll('$$', () => '$')));
      image = await buildImage(project, join(root, 'image'), node, host);
    });
    afterAll(() => servers?.stop());

    const whoHas = (isSo: (service) => unknown) => Object.keys(services).filter((name) => isSo(services[name]));

    test('Compose starts nothing without passwords, and publishes only the API, only to this host', async () => {
      const stderr = expect.stringMatching(/_DB_PASSWORD.*Set it in \.env/);
      expect(await config('--env-file', '/dev/null')).toMatchObject({ code: 1, stderr });
      expect(whoHas(({ ports }) => ports)).toEqual(['serve']);
      expect(services.serve.ports).toMatchObject([{ host_ip: '127.0.0.1', published: '7420', target: 7420 }]);
    });

    test('each secret goes only to the services that need it', () => {
      const holders = Object.entries(secrets).map(([name, value]) => [
        name,
        whoHas((service) => JSON.stringify(service).includes(value)),
      ]);
      expect(Object.fromEntries(holders)).toEqual({
        belayDb: ['agents', 'migrate', 'postgres', 'serve', 'writes'],
        temporalDb: ['temporal', 'temporal-postgres', 'temporal-schema'],
        seal: ['agents', 'serve', 'writes'],
        model: ['agents'],
        bank: ['writes'],
      });
    });

    test("the image holds the project, and none of the folder's secrets or data", () => {
      const app = join(image.root, image.workdir);
      const filesIn = (path: string): string[] =>
        statSync(join(app, path)).isFile()
          ? [path]
          : readdirSync(join(app, path)).flatMap((name) => filesIn(join(path, name)));
      const own = readdirSync(app).filter((name) => name !== 'node_modules');
      expect(own.flatMap(filesIn).sort()).toEqual([
        ...[basename(tarball()), 'belay.config.ts', 'cases/credit.yaml', 'inputs.jsonl', 'package-lock.json'],
        ...['package.json', 'policy.yaml', 'tsconfig.json'],
      ]);
      expect(readdirSync(join(app, 'node_modules'))).not.toContain('of-the-host.js');
    });

    /** As the image of Postgres does on its first start. Returns once the service's own health check has passed. */
    async function createDatabase({ environment, healthcheck }) {
      const { POSTGRES_USER: user, POSTGRES_PASSWORD: password } = environment;
      const admin = new pg.Client(servers.databaseUrl);
      await admin.connect();
      await admin.query(`CREATE ROLE ${user} SUPERUSER LOGIN PASSWORD '${password}'`);
      await admin.query(`CREATE DATABASE ${user} OWNER ${user}`);
      const { rows } = await admin.query("SELECT setting FROM pg_config WHERE name = 'BINDIR'");
      await admin.end();
      const env = { ...environment, PATH: `${rows[0].setting}:/bin`, PGPORT: new URL(servers.databaseUrl).port };
      const [form, ...words] = healthcheck.test;
      await run({ env }, root, form === 'CMD-SHELL' ? ['sh', '-c', ...words] : words);
    }

    async function createNamespace({ environment, command }, hosts: Record<string, string>) {
      const PATH = `${dirname(await findTemporal(context))}:/usr/bin:/bin`;
      const env = { PATH, HOME: root, TEMPORAL_ADDRESS: hosts[environment.TEMPORAL_ADDRESS] };
      const script = command.map((word) => word.replaceAll('--namespace default', `--namespace ${NAMESPACE}`));
      await run({ env }, root, script);
      // Every "up" runs it again.
      await run({ env }, root, script);
      const made = await run({ env }, root, `temporal operator namespace describe -n ${NAMESPACE} -o json`.split(' '));
      expect(JSON.parse(made).config.workflowExecutionRetentionTtl).toBe(`${30 * 24 * 3600}s`);
    }

    test('the services start in order, finish a reviewed write, and end with 0 on SIGTERM', async () => {
      servers = await startLocalServers({ dataDir: join(root, 'servers'), env: host.env });
      const hosts = { 'postgres:5432': new URL(servers.databaseUrl).host, 'temporal:7233': servers.temporalAddress };
      const finished = {};
      const running: Record<string, Awaited<ReturnType<typeof container>>> = {};

      for (const name of inStartOrder(services)) {
        const service = services[name];
        if (name === 'postgres') await createDatabase(service);
        if (name === 'temporal-namespace') await createNamespace(service, hosts);
        if (!service.build) continue;
        const environment = { ...service.environment, TEMPORAL_NAMESPACE: NAMESPACE };
        const started = await container(image, { ...service, environment }, hosts);
        if (service.restart === 'no') finished[name] = await started.ended;
        else running[name] = started;
      }
      expect(finished).toMatchObject({ migrate: { code: 0, stdout: expect.stringContaining('Applied') } });
      expect(Object.keys(running)).toEqual(['agents', 'serve', 'writes']);
      for (const { isHealthy, output } of Object.values(running))
        await expect.poll(async () => (await isHealthy()) || output, { timeout: 120_000, interval: 1000 }).toBe(true);

      const { serve, writes } = running;
      const token = (await serve.exec('belay', 'token', 'create', '--name', 'me', '--role', '*')).trim();
      expect((await fetch(`${serve.published}/v1/runs`)).status).toBe(401);
      const client = createClient({ url: serve.published, token });
      const { id } = await client.runs.start({ flow: 'support', input: 'Order A1 was late. I want $80.' });
      const credits = join(writes.cwd, 'credits');
      expect((await client.runs.wait(id)).status).toBe('waiting');
      expect(readdirSync(writes.cwd)).not.toContain('credits');
      const [review] = (await client.reviews.list({ run: id })).items;
      await client.reviews.decide(review.id, { decision: 'approve' });
      await client.runs.wait(id, { until: ({ status }) => status === 'completed' });
      const written = readdirSync(credits).map((file) => join(credits, file));
      expect(written.map((file) => JSON.parse(readFileSync(file, 'utf8')))).toEqual([{ orderId: 'A1', amount: 80 }]);
      expect(statSync(written[0]).uid).not.toBe(0);

      const { checks } = JSON.parse(await serve.exec('belay', 'doctor', '--json'));
      expect(checks.filter(({ status }) => status !== 'ok')).toEqual([]);

      const ended = await Promise.all(Object.values(running).map((one) => one.stop('SIGTERM')));
      expect(ended.map(({ code }) => code)).toEqual([0, 0, 0]);
      expect(await writes.isHealthy()).toBe(false);
      const logs = ended.map(({ stdout, stderr }) => stdout + stderr).join('');
      expect([token, ...Object.values(secrets)].filter((one) => logs.includes(one))).toEqual([]);
    });
  });
}
