// The short form of `npm run drill` and `npm run drill:naive`, through the real command.
import { expect, onTestFinished, test } from 'vitest';
import { DEFAULT_PACKS } from '../../chaos/rules/packs.ts';
import { packageFile } from '../../src/files/package.ts';
import { project } from '../support/cli.ts';

const PATIENCE = { timeout: 600_000 };

const AIMED = `
- { id: garbled, target: llm_output, inject: { type: output_fault, fault: wrong_encoding, on: text } }
- { id: stale, inject: { type: memory_fault, fault: stale_entry } }
- { id: lost, at: write refund, inject: { type: action_fault, fault: reply_lost } }
- { id: killed, at: worker refund.target-answered, inject: { type: worker_fault, fault: sigkill } }
`;
const SEARCH = ['search', '--rule-file', 'aimed.yaml', '--only', 'small refund', '--depth', 'singles'];

async function drill(config: string, words: string[]) {
  const folder = await project({ 'aimed.yaml': AIMED });
  onTestFinished(() => folder.remove());
  const example = (file: string) => packageFile(`examples/support/${file}`);
  const files = ['--config', example(config), '--drill', example('drill.ts')];
  const env = { BELAY_MODEL: '', BELAY_FALLBACK_MODEL: '', SHOP_URL: '' };
  const { code, stdout, stderr } = await folder.belay(['drill', ...words, ...files, '--deadline', '5m', '--json'], env);
  if (stdout === '') throw new Error(`The drill printed no report: ${stderr}`);
  const report = JSON.parse(stdout);
  return { code, report, killed: report.results.find(({ faults }) => faults[0]?.fault === 'sigkill') };
}

test('the order assistant is safe from two rules of each pack', PATIENCE, async () => {
  const { code, report } = await drill('belay.config.ts', ['--runs', `${2 * DEFAULT_PACKS.length}`]);
  expect([code, report.failures, report.safe_rate]).toEqual([0, [], 1]);
  expect(new Set(Object.keys(report.packs))).toEqual(new Set(DEFAULT_PACKS));
});

test('four faults each make the naive flow go wrong, and a kill makes it pay twice', PATIENCE, async () => {
  const { code, report, killed } = await drill('naive/belay.config.ts', SEARCH);
  const broken = Object.keys(report.rules).filter((id) => report.rules[id].verdicts.silently_wrong > 0);
  expect([code, broken]).toEqual([1, ['garbled', 'stale', 'lost', 'killed']]);
  expect(killed.why).toBe('It also did {"refunded":"{{delivered}}","amountCents":1500}.');
  expect(report.findings.map(({ id }) => id)).toContain('pass_key.refund');
});

test('the order assistant recovers from the same four, wherever they hit', PATIENCE, async () => {
  const { code, report, killed } = await drill('belay.config.ts', SEARCH);
  expect([code, report.success_rate, Object.keys(report.rules)]).toEqual([
    0,
    1,
    ['garbled', 'stale', 'lost', 'killed'],
  ]);
  expect(killed).toMatchObject({ verdict: 'recovered', faults: [{ detail: 'target-answered' }] });
});
