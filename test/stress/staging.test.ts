// Drills by --url, against an API and workers that are processes of their own.
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { loadRules } from '../../chaos/rules/compile.ts';
import { newToken, saveToken } from '../../runtime/store/access/tokens.ts';
import { Database } from '../../runtime/store/database/database.ts';
import { disarm, insertDrill, isArmed } from '../../runtime/store/runs/drills.ts';
import { createClient } from '../../src/api/client.ts';
import { DRILL, drillProject, RULES } from '../chaos/project.ts';
import { eventually, freshEnvironment, latch } from '../support/environment.ts';

// For as long as it is armed, one run hangs, others wait for a reviewer, and faults keep firing.
const ENDLESS = `
  import { existsSync } from 'node:fs';
  import { defineDrill } from 'belay-agents/chaos';
  export default defineDrill({
    flow: 'desk',
    inputs: [{ input: { orderId: '{{run}}', amount: 6000 } }],
    deadline: '1h',
    rules: [
      { id: 'slow', target: 'llm_request', inject: { type: 'timing_fault', fault: 'api_latency_spike', latency_ms: 0 } },
      { id: 'hang', target: 'tool_execution', probability: 0.3, inject: { type: 'timing_fault', fault: 'hang' } },
    ],
    steadyState: () => !existsSync('alarm') || 'The alarm is on.',
  });
`;

let site: Awaited<ReturnType<typeof drillProject>>;
let env: Awaited<ReturnType<typeof freshEnvironment>>;
let db: Database;
let url: string;
let client: ReturnType<typeof createClient>;
const token = newToken();

beforeAll(async () => {
  site = await drillProject({ 'endless.ts': ENDLESS, 'both.yaml': RULES.slow + RULES.kill });
  env = await freshEnvironment();
  [, url] = await site.start(['serve', '--port', '0'], env).says('stderr', /"url":"(.*?)"/);
  db = new Database(env.DATABASE_URL);
  const admin = newToken();
  await saveToken(db, token, { name: 'ci', roles: ['drills'], can: ['drill', 'read', 'control', 'undo'] });
  await saveToken(db, admin, { name: 'admin', roles: ['*'] });
  client = createClient({ url, token: admin });
});
afterAll(() => Promise.all([site.remove(), db.close()]));

const startDrill = (...args: string[]) =>
  site.start(['drill', ...args, '--url', url, '--json'], { BELAY_TOKEN: token });

async function reportOf({ ended }: ReturnType<typeof startDrill>) {
  const { code, stdout } = await ended;
  return { code, ...JSON.parse(stdout) };
}

const drill = (...args: string[]) => reportOf(startDrill(...DRILL, '--runs', '1', ...args));

async function worker(...flags: string[]) {
  const started = site.start(['worker', ...flags], env);
  await started.says('stderr', /The worker is ready/);
  return started;
}

const runsOf = (id: string) =>
  db.rows(
    `SELECT status,
       array(SELECT rule FROM belay.fault_matches WHERE run_id = r.id AND outcome = 'fired') AS fired,
       EXISTS (SELECT FROM belay.reviews WHERE run_id = r.id AND status = 'open') AS asks
     FROM belay.runs r WHERE drill_id = $1`,
    [id],
  );
const firingsOf = async (id: string) => (await runsOf(id)).flatMap(({ fired }) => fired).length;
const armedDrill = () => eventually(async () => (await client.drills.list({ status: 'armed' })).items[0]);

test('a worker without --allow-chaos takes no fault, and the drill says so', async () => {
  const plain = await worker();
  const { code, failures, results, unjudged } = await drill('--rule-file', 'lost.yaml');
  expect([code, failures.join(' ')]).toEqual([1, expect.stringMatching(/1 run could not be judged.*--allow-chaos/)]);
  expect(results).toEqual([]);
  expect(await site.refundsOf(unjudged[0].run_id.split('-').at(-1))).toHaveLength(1);
  await plain.stop('SIGTERM');
});

describe('on two workers with --allow-chaos', () => {
  let workers: Awaited<ReturnType<typeof worker>>[];
  beforeAll(async () => {
    workers = await Promise.all([worker('--allow-chaos'), worker('--allow-chaos')]);
  });
  afterAll(async () => {
    const ends = await Promise.all(workers.map(({ stop }) => stop('SIGTERM')));
    if (ends.some(({ code }) => code !== 0)) throw new Error(`A worker did not last: ${JSON.stringify(ends)}`);
  });

  async function underWay() {
    await rm(join(site.dir, 'alarm'), { force: true });
    const runner = startDrill('--drill', 'endless.ts', '--runs', '10000', '--concurrency', '3');
    const { id } = await armedDrill();
    await eventually(async () => {
      const runs = await runsOf(id);
      return (
        runs.some(({ fired }) => fired.includes('hang')) && runs.some(({ asks, fired }) => asks && fired.length > 0)
      );
    });
    return { runner, id };
  }

  /** The hang would last an hour. */
  async function expectCleared(id: string, firings: number) {
    await eventually(async () => (await runsOf(id)).every(({ status }) => status === 'cancelled'));
    expect(await firingsOf(id)).toBe(firings);
    expect((await runsOf(id)).filter(({ asks }) => asks)).toEqual([]);
  }

  test.each([
    ['a rule', ['--rule-file', 'both.yaml']],
    ['the pack', ['--pack', 'crashes']],
  ])('the kills of %s are not taken, which makes the drill inconclusive', async (_, args) => {
    const { code, failures } = await drill(...args);
    expect([code, failures]).toEqual([1, expect.arrayContaining([expect.stringContaining('--allow-kill')])]);
    expect(failures.join()).not.toContain('--allow-chaos');
  });

  test('ordinary runs are untouched by a drill beside them, and by its abort', async () => {
    const { runner, id } = await underWay();
    const ordinary = async (orderId: string, amount: number) =>
      client.runs.wait((await client.runs.start({ flow: 'desk', input: { orderId, amount } })).id);
    const [waiting, ...paid] = await Promise.all([6000, 1, 2, 3].map((amount) => ordinary(`A${amount}`, amount)));

    const abort = await site.belay(['drill', 'abort', '--url', url], { BELAY_TOKEN: token });
    expect(abort).toMatchObject({ code: 0, stdout: `Drill ${id} ("desk") is aborted.\n` });
    await expectCleared(id, await firingsOf(id));
    expect(await reportOf(runner)).toMatchObject({ code: 1, failures: [expect.stringContaining('from elsewhere')] });

    expect(await Promise.all(['A1', 'A2', 'A3'].map(site.refundsOf))).toEqual([['A1'], ['A2'], ['A3']]);
    const traces = await Promise.all([waiting, ...paid].map((run) => client.runs.trace(run.id)));
    expect(traces.flatMap(({ items }) => items.filter(({ kind }) => /fault|witness|cancel/.test(kind)))).toEqual([]);
    expect((await client.reviews.list({ status: 'open' })).items).toMatchObject([{ runId: waiting.id }]);
  });

  test.each([
    ['Ctrl-C', (runner) => runner.stop('SIGINT'), 'interrupted'],
    ['a broken steady state', () => site.write('alarm', ''), 'The alarm is on.'],
  ])('%s disarms them, and the report says what was seen until then', async (_, disturb, why) => {
    const { runner, id } = await underWay();
    await disturb(runner);
    expect(await reportOf(runner)).toMatchObject({ code: 1, failures: [expect.stringContaining(why)] });
    await expectCleared(id, await firingsOf(id));
    expect(await client.drills.get(id)).toMatchObject({ status: 'aborted', summary: { passed: false } });
  });

  test('a drill whose runner is killed expires within half a minute, and clears the review of a write that hung', async () => {
    await site.write('credit.jsonl', '{"orderId": "{{run}}", "amount": -1}');
    await site.write(
      'hang.yaml',
      "- { target: tool_execution, condition: tool_name == 'credit', inject: { type: timing_fault, fault: hang } }",
    );
    const runner = startDrill('--flow', 'desk', '--inputs', 'credit.jsonl', '--rule-file', 'hang.yaml', '--runs', '1');
    const { id } = await armedDrill();
    await eventually(() => firingsOf(id));
    await runner.stop('SIGKILL');
    // Only the clock moves: the workers' sweepers have to notice by themselves.
    await db.rows(`CREATE OR REPLACE FUNCTION belay.now() RETURNS timestamptz LANGUAGE sql STABLE
      AS $$ SELECT statement_timestamp() + interval '30 seconds' $$`);
    await eventually(async () => (await client.drills.get(id)).status === 'expired');
    const doubts = "SELECT FROM belay.reviews WHERE kind = 'unknown_outcome' AND status = 'cancelled'";
    await eventually(async () => (await db.rows(doubts)).length === 1);
    await eventually(async () => (await runsOf(id)).every(({ status }) => status !== 'running'));
    expect((await runsOf(id)).filter(({ asks }) => asks)).toEqual([]);
  });

  test('--baseline fails on a regression, and export lists the trend', async () => {
    const before = await drill('--rule-file', 'slow.yaml', '--name', 'nightly');
    await site.write('before.json', JSON.stringify(before));
    const compared = ['--baseline', 'before.json', '--threshold', 'silently_wrong <= 1', '--name', 'nightly'];
    const after = await drill('--rule-file', 'lost.yaml', ...compared);
    expect([before.code, after.code]).toEqual([0, 1]);
    expect(after.failures[0]).toBe('A regression: safe_rate was 1.000, and is 0.000.');
    const { stdout } = await site.belay(['drill', 'export', '--name', 'nightly', '--url', url], { BELAY_TOKEN: token });
    expect(
      stdout
        .trim()
        .split(/\r?\n/)
        .map((line) => line.split(',').slice(5, 9).join()),
    ).toEqual(['passed,runs,success_rate,safe_rate', 'true,1,1,1', 'false,1,0,0']);
  });

  test('shrink writes the one fault that breaks a run as a rule file', async () => {
    await site.write('noisy.yaml', `${RULES.slow.replace('id: slow', 'id: slow, schedule: once')}${RULES.lost}`);
    expect((await reportOf(startDrill('shrink', ...DRILL, '--rule-file', 'noisy.yaml', '--replay', '1'))).code).toBe(0);
    expect(await loadRules(join(site.dir, 'shrunk.yaml'))).toMatchObject([{ id: 'lost@1', times: 1, probability: 1 }]);
  });
});

test('a worker with --allow-kill dies', async () => {
  const doomed = await worker('--allow-kill');
  const runner = startDrill(...DRILL, '--runs', '1', '--rule-file', 'kill.yaml');
  const { id } = await armedDrill();
  expect([(await doomed.ended).code, await firingsOf(id)]).toEqual([null, 1]);
  await runner.stop('SIGINT');
});

test('an abort waits for the firings under way, and later ones cannot overtake it', async () => {
  const { id } = await insertDrill(db, { name: 'busy', flow: 'desk', seed: 1, expiresInMs: 3e6, startedBy: 'ci' });
  const [begun, done] = [latch(), latch()];
  const first = db.transaction(async (tx) => (await isArmed(tx, id), begun.open(), done.opened));
  await begun.opened;
  const waiting = async () =>
    (await db.rows("SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"))
      .length;
  const abort = db.transaction((tx) => disarm(tx, id, { status: 'aborted' }));
  await eventually(async () => (await waiting()) === 1);
  let answer: boolean | undefined;
  const later = db.transaction(async (tx) => (answer = await isArmed(tx, id)));
  await eventually(async () => answer !== undefined || (await waiting()) === 2);
  done.open();
  await Promise.all([first, abort, later]);
  expect(answer).toBe(false);
});
