// `belay drill search --checkpoint`, as a user runs it. The project's bank pays twice after a lost reply.
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { DRILL, drillProject, RULES } from '../chaos/project.ts';
import { eventually } from '../support/environment.ts';

const orders = [10, 20, 30, 40, 50, 60].map((amount) => `{"orderId": "{{run}}", "amount": ${amount}}\n`);
const SEARCH = ['drill', 'search', ...DRILL, '--rule-file', 'lost.yaml', '--depth', 'singles', '--concurrency', '1'];

let site: Awaited<ReturnType<typeof drillProject>>;
beforeAll(async () => {
  site = await drillProject({ 'inputs.jsonl': orders.join(''), 'wording.mjs': "export const done = 'Done.';" });
  await site.write('belay.config.ts', `import './wording.mjs';\n${await site.read('belay.config.ts')}`);
});
afterAll(() => site.remove());

const start = (...args: string[]) => site.start([...SEARCH, '--checkpoint', 'search.jsonl', ...args]);
const runsKept = async () => (await site.read('search.jsonl').catch(() => '')).match(/^\{"kind":"run".*\n/gm) ?? [];

/** By the bank's record: a run with a lost reply is an order that was paid twice. */
async function paidTwice() {
  const paid = (await site.read('bank.txt')).trim().split('\n');
  return paid.filter((order, at) => paid.indexOf(order) !== at);
}

test('a search that is killed goes on, makes no kept run again, and reports what each command found', async () => {
  const killed = start();
  await eventually(async () => (await runsKept()).length >= 1);
  await killed.stop('SIGKILL');
  const [kept, before] = [(await runsKept()).length, (await paidTwice()).length];
  expect(kept).toBeLessThan(orders.length);

  const { code, stdout, stderr } = await start('--json').ended;
  const { coverage, verdicts, results, findings } = JSON.parse(stdout);
  expect((await paidTwice()).length - before).toBe(orders.length - kept);
  expect([code, verdicts.silently_wrong, coverage.resumed.runs]).toEqual([1, orders.length, kept]);
  expect(new Set(results.map(({ input }) => input)).size).toBe(orders.length);
  expect(findings).toMatchObject([{ remedy: { name: 'refund' }, runs: results.map(({ number }) => number) }]);
  expect(stderr).not.toContain('again to go on');
});

test('a search that leaves runs says how to go on, and nobody else can use its file meanwhile', async () => {
  const first = start('--checkpoint', 'other.jsonl', '--runs', '1');
  await first.says('stderr', /Baselines take/);
  void first.stop('SIGSTOP');
  const second = await start('--checkpoint', 'other.jsonl').ended;
  void first.stop('SIGCONT');
  expect(second.stderr).toMatch(/Another search \(pid \d+\) is using other.jsonl/);
  expect((await first.ended).stderr).toContain('Run the same command again to go on.');
});

describe('a checkpoint is refused, and kept as it is, after a change to', () => {
  beforeAll(() => start('--runs', '1').ended);

  /** What the refusal names. */
  async function refusalOf(...args: string[]) {
    const kept = await site.read('search.jsonl');
    const { code, stderr } = await start(...args).ended;
    expect([code === 0, await site.read('search.jsonl')]).toEqual([false, kept]);
    return /Changed since it was begun: (.*)\./.exec(stderr)?.[1];
  }

  test.each([
    ['belay.config.ts', '// Another day.', 'belay.config.ts'],
    ['wording.mjs', '// Another day.', 'wording.mjs'],
    ['policy.yaml', '# Another day.', 'policy.yaml'],
    ['inputs.jsonl', orders[0], 'the inputs'],
    ['lost.yaml', RULES.slow, 'the packs or rules'],
  ])('%s', async (file, added, named) => {
    const was = await site.read(file);
    await site.write(file, `${was}\n${added}`);
    expect(await refusalOf().finally(() => site.write(file, was))).toBe(named);
  });

  test('the seed', async () => {
    expect(await refusalOf('--seed', '2')).toBe('--seed');
  });

  test('the config that is named, though it defines the same calls', async () => {
    await site.write('other.config.ts', await site.read('belay.config.ts'));
    expect(await refusalOf('--config', 'other.config.ts')).toBe('--config');
  });

  test('the drill file that is named', async () => {
    await site.write('drill.ts', 'export default { invariants: { holds: () => true } };');
    expect(await refusalOf('--drill', 'drill.ts')).toBe('--drill');
  });
});
