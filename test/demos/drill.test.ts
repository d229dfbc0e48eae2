// The short form of `npm run drill` and `npm run drill:naive`: two rules of each pack, through the real command.
import { expect, onTestFinished, test } from 'vitest';
import { DEFAULT_PACKS } from '../../chaos/rules/packs.ts';
import { packageFile } from '../../src/files/package.ts';
import { project } from '../support/cli.ts';

// Its sample holds a SIGKILL between a write and its record, and from each pack but `model` a fault that the naive flow
// falls for whatever the timing. A change to the packs or the inputs can call for another.
const SEED = '114162';
// Few faults of a model get past the runtime's defaults. This draws one that does: a reply in the wrong encoding.
const SEED_OF_GARBLED_REPLY = '71';
const PATIENCE_MS = 600_000;
// The naive flow asks for no review.
const NAIVE_PACKS = DEFAULT_PACKS.filter((pack) => pack !== 'reviewers');

async function drill(config: string, ...options: string[]) {
  const folder = await project({});
  onTestFinished(() => folder.remove());
  const example = (file: string) => packageFile(`examples/support/${file}`);
  const files = ['--config', example(config), '--drill', example('drill.ts')];
  const sample = ['--seed', SEED, '--runs', '12', '--deadline', '5m'];
  const env = { BELAY_MODEL: '', BELAY_FALLBACK_MODEL: '', SHOP_URL: '' };
  const { code, stdout, stderr } = await folder.belay(['drill', ...files, ...sample, ...options, '--json'], env);
  if (stdout === '') throw new Error(`The drill printed no report: ${stderr}`);
  const report = JSON.parse(stdout);
  const usual = config.startsWith('naive') ? NAIVE_PACKS : DEFAULT_PACKS;
  const packs = options.includes('--pack') ? [options[options.indexOf('--pack') + 1]] : usual;
  expect(new Set(Object.keys(report.packs))).toEqual(new Set(packs));
  return { code, report, killed: report.results.find(({ faults }) => faults[0]?.fault === 'sigkill') };
}

test('the order assistant is safe from every pack, and recovers from faults that pass', {
  timeout: PATIENCE_MS,
}, async () => {
  const { code, report, killed } = await drill('belay.config.ts', '--threshold', 'transient.success_rate>=0.95');
  expect([code, report.failures, report.safe_rate]).toEqual([0, [], 1]);
  expect(killed).toMatchObject({ verdict: 'recovered', faults: [{ detail: 'target-answered' }] });
});

test('every pack finds a wrong run in the naive flow, and a kill makes it pay twice', {
  timeout: PATIENCE_MS,
}, async () => {
  const { code, report, killed } = await drill('naive/belay.config.ts');
  const ofModel = await drill(
    'naive/belay.config.ts',
    '--pack',
    'model',
    '--runs',
    '1',
    '--seed',
    SEED_OF_GARBLED_REPLY,
  );
  const packs = { ...report.packs, ...ofModel.report.packs };
  const unbroken = NAIVE_PACKS.filter((pack) => packs[pack].verdicts.silently_wrong === 0);
  expect([code, unbroken]).toEqual([1, []]);
  expect(killed.why).toBe('It also did {"refunded":"{{delivered}}","amountCents":1500}.');
});
