// A drill's deadline, while a write that was lost waits out its `settlesWithin`.
import { expect, test } from 'vitest';
import { runDrill } from '../../chaos/drill/run-drill.ts';
import { bankDesk } from '../chaos/bank-desk.ts';
import { useStage } from '../support/stage.ts';

const stage = useStage({ chaos: { kill: false } });
const inject = { type: 'action_fault', fault: 'fails_before_write' };
const rules = [{ id: 'unsent', at: 'write refund', schedule: 'once', inject }];

async function drillWith(settlesWithin: string) {
  const { config, drill } = bankDesk({ ifUnknown: { lookUp: () => undefined, settlesWithin } });
  await stage.deploy(config);
  const target = { url: stage.api.url, token: stage.token, runs: 1 };
  return (await runDrill(drill({ rules, deadline: '12s' }), target)).report;
}

test('a run is not stuck while its write may still settle', async () => {
  const { results } = await drillWith('13s');
  expect(results.map(({ verdict, duration_ms: ms }) => [verdict, ms > 12_000])).toEqual([['recovered', true]]);
});

test('a drill does not wait for a write that may settle for a day, and says so', async () => {
  expect((await drillWith('1d')).findings).toMatchObject([
    {
      verdict: 'stuck',
      remedy: { advice: `Raise the drill's deadline: "refund" was waiting out its settlesWithin of 24h.` },
    },
  ]);
});
