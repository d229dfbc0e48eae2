import { describe, expect, test } from 'vitest';
import { evidenceOfHarm, ROLLBACK_EVIDENCE } from '../../../policies/statistics/canary.ts';
import { draw } from '../../../src/values/draw.ts';
import { eventually } from '../../support/environment.ts';
import { useStage } from '../../support/stage.ts';
import { printedBy } from './command.ts';
import { shopWith } from './shop.ts';

const stage = useStage();
let orders = 0;
const run = (request = {}) => stage.run({ orderId: `A${++orders}`, amount: 40 }, request);

/** Runs with ids of which exactly so many are drawn for each side, so that the counts do not depend on luck. */
async function traffic(version: string, wanted: { candidate: number; stable: number }) {
  const ids = Array.from({ length: 400 }, (_, index) => `${version}-${index}`);
  const isDrawn = (id: string) => draw('canary', 'desk', version, '', id) < 0.2;
  const chosen = [
    ...ids.filter(isDrawn).slice(0, wanted.candidate),
    ...ids.filter((id) => !isDrawn(id)).slice(0, wanted.stable),
  ];
  await Promise.all(chosen.map((id) => run({ id })));
  await eventually(async () => (await stage.db.rows('SELECT FROM belay.follow_ups')).length === 0);
  const { now } = await stage.client.me();
  await stage.passTime('11s');
  await eventually(async () => {
    const [{ checkedAt, rolledBackAt, figures }] = await stage.db.rows(
      'SELECT * FROM belay.canaries WHERE version = $1',
      [version],
    );
    return (
      rolledBackAt ??
      (checkedAt > new Date(now) &&
        figures[0]?.stable.of === wanted.stable &&
        figures[0].candidate.of === wanted.candidate)
    );
  });
  return ids.filter(isDrawn).at(-1);
}

test.each([
  ['format', 'escalations', 5],
  ['content', 'monitor_hits', 5],
  ['rule', 'denials', 5],
  ['consistency', 'monitor_hits', 10],
])('a regression of %s is rolled back for its %s', async (regression, metric, candidate) => {
  const { config } = shopWith(regression, { canary: 0.2 });
  await stage.deploy(config);
  const [{ version }] = config.candidates;
  const drawnId = await traffic(version, { candidate, stable: 4 });
  const { rolledBack } = await eventually(async () =>
    (await stage.client.candidates.list()).items.find((state) => state.rolledBack),
  );
  expect(rolledBack.reason).toContain(`${metric}: `);
  expect(await run({ id: drawnId })).toMatchObject({ variant: 'stable', status: 'completed' });
  expect(
    await stage.db.rows("SELECT FROM belay.events WHERE type = 'canary.rolled_back' AND data ->> 'version' = $1", [
      version,
    ]),
  ).toHaveLength(1);
});

test('a candidate that is no worse stays, writes for real, and can be rolled back by hand', async () => {
  const { config, shop } = shopWith('none', { canary: 0.2 });
  await stage.deploy(config);
  const [{ version }] = config.candidates;
  const drawnId = await traffic(version, { candidate: 5, stable: 4 });
  expect([(await stage.client.candidates.list()).items[0].rolledBack, shop.refunds.length]).toEqual([undefined, 9]);
  const variants = [await run({ subject: drawnId }), await run({ subject: drawnId })].map(({ variant }) => variant);
  expect(variants).toEqual([version, version]);
  expect(await printedBy(stage, 'canary status')).toMatch(/takes 20% of new runs[^]*\nfailures +0 of 4 +0 of [5-7] /);
  expect(await printedBy(stage, 'release')).toMatch(
    /^desk \S+: Too little evidence\.\n {2}The canary has finished with/,
  );
  expect(await printedBy(stage, 'canary rollback --dry-run')).toMatch(/takes 20% of them[^]*No run is open/);
  expect((await run({ subject: drawnId })).variant).toBe(version);
  expect(await printedBy(stage, 'canary rollback')).toMatch(/^desk \S+: rolled back .* tester rolled it back\./);
  expect((await run({ subject: drawnId })).variant).toBe('stable');
});

describe('the test, looked at after every mishap of 300 simulated canaries', () => {
  function rolledBack(
    ratio: number,
    isWorse: (tally: { share: number; stable: number; candidate: number }) => boolean,
  ) {
    const share = 0.1;
    const chance = (share * ratio) / (1 - share + share * ratio);
    return Array.from({ length: 300 }, (_, canary) => {
      const tally = { share, stable: 0, candidate: 0 };
      for (let mishap = 0; mishap < 200; mishap++) {
        tally[draw(ratio, canary, mishap) < chance ? 'candidate' : 'stable']++;
        if (isWorse(tally)) return true;
      }
      return false;
    }).filter(Boolean).length;
  }
  const ours = (tally) => evidenceOfHarm([tally]) >= ROLLBACK_EVIDENCE;

  test('keeps to its 1% for each metric, which a fixed test at that level does not', () => {
    const fixed = ({ share, stable, candidate }) =>
      candidate - share * (stable + candidate) > 2.33 * Math.sqrt((stable + candidate) * share * (1 - share));
    expect(rolledBack(1, ours)).toBeLessThanOrEqual(3);
    expect(rolledBack(1, fixed)).toBeGreaterThan(30);
  });

  test('finds a candidate that goes wrong three times as often', () => {
    expect(rolledBack(3, ours)).toBeGreaterThan(290);
  });
});
