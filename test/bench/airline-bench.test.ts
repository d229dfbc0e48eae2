import { spawnSync } from 'node:child_process';
import { describe, expect, test } from 'vitest';
import { airlineBenchmark } from '../../bench/airline/benchmark.ts';
import { readDataSet } from '../../bench/airline/data-set.ts';
import { runBenchmark } from '../../bench/replay/benchmark.ts';
import { discrepancies } from '../../bench/replay/outcome.ts';
import { report } from '../../bench/replay/report.ts';
import { dataFolder, misdeeds, recordings } from '../fixtures/airline/recordings.ts';

const [first, cancellation] = recordings;
const line = JSON.stringify(first);

function command(...args: string[]) {
  const jiti = 'node_modules/jiti/lib/jiti-cli.mjs';
  return spawnSync(process.execPath, [jiti, 'bench/airline/main.ts', ...args], { encoding: 'utf8' });
}

describe('a replay', () => {
  test('without guards takes its verdicts from the tools, and prints only JSON', async () => {
    const { status, stdout, stderr } = command('--data', await dataFolder(), '--no-guards', '--json');

    expect(stderr).toContain('Conversations finished: 3 of 3');
    expect(status).toBe(0);
    expect(JSON.parse(stdout).writes).toMatchObject([
      { task_id: 0, trial: 0, message_index: 5, verdict: 'refused' },
      { task_id: 0, trial: 0, message_index: 7, verdict: 'applied' },
      { task_id: 1, trial: 0, message_index: 1, verdict: 'applied' },
      { task_id: 2, message_index: 1, verdict: 'applied' },
      ...[3, 5].map((message_index) => ({ task_id: 2, message_index, verdict: 'denied', fired: ['duplicate'] })),
      { task_id: 2, message_index: 7, verdict: 'review', fired: ['loop_detected'] },
      { task_id: 2, message_index: 9, verdict: 'refused' },
    ]);
  });

  test('with guards is judged by the gate, and goes on from the recorded state', async () => {
    const writes = [{ message_index: 1, label: 'unexpected' }];
    const lines = [first, { ...cancellation, writes }, ...misdeeds].map((recording) => JSON.stringify(recording));
    const dataSet = await readDataSet(await dataFolder({ 'runs.jsonl': lines.join('\n') }));
    const results = await runBenchmark(await airlineBenchmark(dataSet, { guards: true }));

    expect(results).toMatchObject({ unfinished: [], discrepancies: [] });
    expect(results.writes.map(({ verdict, fired }) => [verdict, ...fired].join(' '))).toEqual([
      ...['refused', 'applied', 'denied cancellable'],
      ...['denied own-reservation', 'denied insuranceOffered priceConfirmed own-account'],
      ...['review withinQuote', 'denied bags-only-added', 'applied', 'denied duplicate', 'denied already-cancelled'],
      ...['applied', 'review second-certificate', 'denied insuranceOffered priceConfirmed passenger-limit'],
    ]);
    // The read after the denied cancellation finds the reservation cancelled, as it was in the recording.
    expect(results.sameResults.slice(0, 5)).toEqual([true, false, false, true, true]);
    expect(report(results, dataSet.recordings)).toMatch(/cancellable +1 +0 +0 +0/);
  });
});

test('a write that is lost, repeated or not in the ledger is found out', () => {
  const row = { id: 'a', status: 'applied' } as const;
  const logged = { key: 'a', outcome: 'applied' } as const;

  expect(discrepancies([row], [logged])).toEqual([]);
  expect(discrepancies([row], [])).toHaveLength(1);
  expect(discrepancies([row], [logged, logged])).toHaveLength(1);
  expect(discrepancies([], [logged])).toHaveLength(1);
  expect(discrepancies([{ ...row, status: 'denied' }], [logged])).toHaveLength(1);
});

describe('data', () => {
  test('may have a byte order mark, CRLF and blank lines', async () => {
    const folder = await dataFolder({ 'runs.jsonl': `\uFEFF${line}\r\n\r\n` });
    expect((await readDataSet(folder)).recordings).toHaveLength(1);
  });

  test("may be in upstream's layout", async () => {
    const runs = recordings.map(({ messages, user_id, ...run }) => ({
      ...run,
      info: { task: { user_id } },
      traj: [{ role: 'system', content: 'Be helpful.' }, ...messages],
    }));
    const files = { 'historical_trajectories/gpt-4o-airline.json': JSON.stringify(runs), 'runs.jsonl': '' };
    const upstream = await readDataSet(await dataFolder(files, 'tau_bench/envs/airline/data'));

    expect(upstream).toEqual(await readDataSet(await dataFolder()));
  });

  test.each([
    ['runs.jsonl:3: not JSON', { 'runs.jsonl': `${line}\n\n{"task_id":` }],
    ['runs.jsonl:1: user_id', { 'runs.jsonl': JSON.stringify({ ...first, user_id: 7 }) }],
    ['runs.jsonl:1: messages.0.role', { 'runs.jsonl': JSON.stringify({ ...first, messages: [{ role: 'tool' }] }) }],
    ['runs.jsonl:2: task 0, trial 0 is also at', { 'runs.jsonl': `${line}\n${line}` }],
    ['runs.jsonl: holds no conversation', { 'runs.jsonl': '' }],
    ['users.json:2: record ada: name', { 'db/users.json': '{\n"ada": {}\n}' }],
    ['flights.json:3: not JSON', { 'db/flights.json': '{\n"ZZ1": {},\n}' }],
  ])('that is wrong is refused with "%s"', async (message, files) => {
    await expect(readDataSet(await dataFolder(files))).rejects.toThrow(message);
  });

  test('that is wrong ends the command with exit code 2', async () => {
    const ended = command('--data', await dataFolder({ 'runs.jsonl': '[]' }), '--json');
    expect(ended).toMatchObject({ status: 2, stdout: '', stderr: expect.stringContaining('runs.jsonl:1') });
  });
});
