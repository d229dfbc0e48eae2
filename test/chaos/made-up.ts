// Reports from runs that are written out here, for what needs no server.
import { measure } from '../../chaos/drill/measured.ts';
import { buildReport } from '../../chaos/drill/report.ts';
import { rulesOf } from '../../chaos/drill/run-drill.ts';
import { failuresOf } from '../../chaos/drill/thresholds.ts';
import { Trials } from '../../chaos/drill/trials.ts';
import { isAt } from '../../chaos/inject/points.ts';
import { Search } from '../../chaos/search/search.ts';

const START = Date.parse('2026-03-01T10:00:00Z');
const REPLY = { model: 'acme/large', parts: [], tokens: { input: 90, output: 10 } };

function outcome(entries: [kind: string, data: object][]) {
  const trace = entries.map(([kind, data], index) => ({
    ...{ kind, data, strand: 'main' },
    at: new Date(START + index * 100).toISOString(),
  }));
  return { trace, run: { id: 'run-1' }, matches: {}, durationMs: 1500 };
}

const replies = (count: number) => Array.from({ length: count }, () => ['model-reply', REPLY]);

/** The baseline of each makes 4 calls. */
export function madeUpReport(runs: object[], name = 'desk') {
  const baseline = outcome(replies(4));
  const judged = runs.map(({ fault = 'empty', target = 'llm_output', calls = 4, later = [], ...rest }, index) => ({
    ...{ number: index + 1, name: 'line 1', rules: [], verdict: 'recovered', baseline, ...rest },
    outcome: outcome([['fault', { rule: fault, fault, target, detail: 'acme/large' }], ...replies(calls), ...later]),
  }));
  const drill = { id: 'drill-1', name, flow: 'desk', seed: 7, createdAt: new Date(START).toISOString() };
  return buildReport(drill, [baseline], { measured: judged.map(measure), rules: [], skipped: [] });
}

export function entry(place, kind, data) {
  const [strand, visit, turn, call] = place.split('/');
  return { strand, visit: Number(visit), turn: Number(turn), call: Number(call), kind, data };
}

export const down = { id: 'down', target: 'tool_execution', inject: { type: 'tool_fault', fault: 'error' } };

/** `play` gives the points that a run passes, and may add trace entries, what its model says and what it did. */
export async function madeUpSearch(play, { rules = [down], ...options } = {}) {
  let played = 0;
  async function playScenario(_world, _scenario, { trial }) {
    const {
      passed,
      says = 'Done.',
      model = REPLY.model,
      more = [],
      isSpared,
      served,
      values = {},
      ...did
    } = play(trial, played++);
    const fired = trial.rules.filter(({ at }) => !isSpared && passed.some((point) => isAt(point, at)));
    const reply = { ...REPLY, model, parts: [{ type: 'text', text: says }], cost: 0 };
    return {
      trace: [
        ...fired.map(({ id }) => entry('main/1/1/0', 'fault', { rule: id, target: 'tool_execution', fault: 'error' })),
        ...more,
        entry('main/1/3/0', 'model-reply', reply),
      ].map((traced) => ({ ...traced, at: new Date(START).toISOString() })),
      visits: passed.map((point) => ({ point, fits: trial.points.fitting.length > 0 ? ['down'] : [] })),
      matches: Object.fromEntries(fired.map(({ id }) => [id, { matched: 1, fired: 1 }])),
      observed: { status: 'completed', effects: [], broken: [], questions: [], errors: [], ...did },
      ...{ values, answered: [], served, run: { id: 'run' } },
    };
  }
  const trials = new Trials({ flow: 'desk', inputs: [{ input: 'Go' }] }, { playScenario }, {});
  const made = new Search(trials, rulesOf({ rules }), { seed: 1, ...options });
  await made.run();
  const { measured, rules: compiled } = made.runs;
  const report = buildReport({ name: 'desk' }, trials.baselines, { measured, rules: compiled, ...made.summary });
  return { report, made, failures: failuresOf(report, { thresholds: [], rules: compiled, isReplay: false }) };
}
