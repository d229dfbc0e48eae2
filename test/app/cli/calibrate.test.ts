import { afterAll, expect, test } from 'vitest';
import { parse } from 'yaml';
import { databaseNow, parseMoment, timeOf } from '../../../app/cli/time.ts';
import { readObservations } from '../../../runtime/store/reviews/observations.ts';
import { project, SHOP_PROJECT } from '../../support/cli.ts';
import { desk, obedient, refund, world } from '../../support/desk.ts';
import { useStage } from '../../support/stage.ts';

const stage = useStage();
const gate = { on: 'refund', threshold: 0.95, by: 'support', within: '90m', audit: 1 };
const user = await project({
  ...SHOP_PROJECT,
  'policy.yaml': `${SHOP_PROJECT['policy.yaml']}confidence: ${JSON.stringify([gate])}\n`,
});
afterAll(() => user.remove());
const calibrate = (...args: string[]) => user.belay(['calibrate', ...args], { DATABASE_URL: stage.env.DATABASE_URL });

let started = 0;

// Thinning draws by the run's id, so fixed ids give a fixed sample.
async function state(confidence: number, decision?, rest = {}) {
  const calls = [{ call: 'refund', input: { orderId: 'A', amount: 5, confidence } }];
  const { id } = await stage.run({ calls }, { id: `run-${started++}` });
  if (decision) await stage.decide(id, decision, rest);
}

test('decisions on real runs give a threshold that can be pasted', async () => {
  await stage.deploy(desk({ tools: [refund(world())], script: obedient, policy: { confidence: [gate] } }).config);
  await Promise.all([
    ...Array.from({ length: 6 }, () => state(0.99, 'correct')),
    ...Array.from({ length: 6 }, () => state(0.8, 'approve')),
    state(0.6, 'reject'),
    state(0.6, 'send_back', { reason: 'Check the amount.' }),
    state(0.6, 'edit', { input: { orderId: 'A', amount: 4 } }),
    state(0.6),
  ]);
  await stage.passTime('2h');

  const { code, stdout } = await calibrate('--max-error', '50%');
  expect(code).toBe(0);
  expect(stdout).toContain('16 observed, 15 labelled, ');
  expect(parse(stdout.slice(stdout.indexOf('confidence:')))).toEqual({ confidence: [{ ...gate, threshold: 0.8 }] });
});

test('with too little data the command fails, and says how much more it takes', async () => {
  const { code, stdout } = await calibrate('--max-error', '0.02', '--json');
  expect(code).toBe(1);
  expect(JSON.parse(stdout).gates).toMatchObject([
    { status: 'too_little_data', shortfall: { threshold: 0.8 }, present: { held: 10 } },
  ]);
});

test('only people label, and only the selected observations are read', async () => {
  await state(0.97, 'incorrect');
  const labels = async (selection = {}) =>
    (await readObservations(stage.db, { name: 'refund', except: [], ...selection })).map(
      ({ confidence, label }) => `${confidence} ${label}`,
    );
  const all = await labels();
  expect(new Set(all)).toEqual(new Set(['0.99 right', '0.97 wrong', '0.8 right', '0.6 wrong', '0.6 null']));
  expect(all.filter((item) => item === '0.6 wrong')).toHaveLength(3);
  const since = timeOf(parseMoment('1h'), await databaseNow(stage.db));
  expect(await labels({ since })).toEqual(['0.97 wrong']);
  expect(await labels({ except: ['resolver'] })).toEqual([]);
  expect(await labels({ agent: 'other' })).toEqual([]);
});
