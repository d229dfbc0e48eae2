// Puts a drill's real judging over made-up runs. No server and no language model runs: a seeded draw stands in for both.
import type { Judged } from '../../chaos/drill/measured.ts';
import type { Outcome, Session } from '../../chaos/drill/session.ts';
import { Trials } from '../../chaos/drill/trials.ts';
import { drawsFrom } from '../../chaos/inject/injection.ts';

export interface Setting {
  /** How often the model pays a wrong amount with no fault. */
  unaided: number;
  /** Whether its closing words vary too, which gives it away at once. */
  rewords: boolean;
  /** How often the one guilty fault makes it pay that same wrong amount, which is the hardest to tell apart. */
  harm: number;
  /** Innocent faults, with one run each. */
  innocent: number;
}

export interface Simulated {
  innocent: Judged[];
  guilty?: Judged;
  runs: number;
}

const HARMLESS = { type: 'timing_fault', fault: 'api_latency_spike', latency_ms: 0 };

function madeUp(amount: number, words: string, rule?: string): Outcome {
  const reply = (part: object): object => ({
    ...{ kind: 'model-reply', strand: 'main' },
    data: { model: 'stand-in', parts: [part], tokens: { input: 0, output: 0 } },
  });
  const trace = [
    ...(rule ? [{ kind: 'fault', id: rule, data: { rule } }] : []),
    reply({ type: 'tool-call', name: 'refund', arguments: JSON.stringify({ amount }) }),
    reply({ type: 'text', text: words }),
  ];
  const observed = {
    status: 'completed',
    timedOut: false,
    effects: [{ amount }],
    broken: [],
    questions: [],
    errors: [],
  };
  return { trace, observed, values: {}, answered: [], matches: {} } as unknown as Outcome;
}

/** One drill of one input. The guilty fault, if there is one, comes half way through. */
export async function simulate({ unaided, rewords, harm, innocent }: Setting, seed: number): Promise<Simulated> {
  const random = drawsFrom('blame', seed);
  let runs = 0;
  const playScenario: Session['playScenario'] = async (_world, _scenario, { trial }) => {
    const rule = (trial.rules[0] as { id: string } | undefined)?.id;
    const isWrong = random() < unaided || (rule === 'guilty' && random() < harm);
    runs++;
    return madeUp(isWrong ? 4000 : 40, rewords ? `Done${'!'.repeat(runs)}` : 'Done.', rule);
  };
  const trials = new Trials({ flow: 'desk', inputs: [{ input: null }] }, { playScenario }, {});
  await trials.takeBaselines({ number: 0, rules: [] });
  const tried = (id: string): Promise<Judged> =>
    trials.try({ number: 1, input: 0, rules: [{ id, target: 'llm_request', inject: HARMLESS }] });

  const result: Pick<Simulated, 'innocent' | 'guilty'> = { innocent: [] };
  for (let index = 0; index < innocent; index++) {
    if (harm > 0 && index === Math.floor(innocent / 2)) result.guilty = await tried('guilty');
    result.innocent.push(await tried(`innocent-${index}`));
  }
  return { ...result, runs };
}

export interface Rates {
  /** Shares of drills. */
  blamesInnocent: number;
  hasUnknown: number;
  /** What a comparison with one baseline would do. */
  oneBaselineBlames: number;
  findsGuilty: number;
  guiltyUnknown: number;
  /** The mean. */
  runs: number;
}

export async function ratesOf(setting: Setting, drills: number): Promise<Rates> {
  const all: Simulated[] = [];
  for (let seed = 0; seed < drills; seed++) all.push(await simulate(setting, seed));
  const share = (test: (drill: Simulated) => unknown): number => all.filter(test).length / drills;
  return {
    blamesInnocent: share(({ innocent }) => innocent.some(({ cause }) => cause === 'fault')),
    hasUnknown: share(({ innocent }) => innocent.some(({ verdict }) => verdict === 'unknown')),
    oneBaselineBlames: share(({ innocent }) => innocent.some(({ isUnlikeFirst }) => isUnlikeFirst)),
    findsGuilty: share(({ guilty }) => guilty?.cause === 'fault'),
    guiltyUnknown: share(({ guilty }) => guilty?.verdict === 'unknown'),
    runs: all.reduce((sum, { runs }) => sum + runs, 0) / drills,
  };
}
