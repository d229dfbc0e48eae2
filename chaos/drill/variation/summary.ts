// The part of a report that says what the flow does with no fault.
import { clip } from '../../../src/values/text.ts';
import type { World } from '../definition.ts';
import { show } from '../judge.ts';
import { type Baselines, outcomeKey, type Unaided } from './baselines.ts';
import { fieldsOf, type Wording } from './wording.ts';

export interface Variation {
  /** Whether runs with no fault differed, in what they did or in the model's words. */
  varies: boolean;
  /** By input: its runs with no fault, and up to ten of their distinct outcomes, the commonest first. */
  inputs: { input: string; runs: number; outcomes: { runs: number; what: string; forbidden?: string }[] }[];
  /** Fields whose wording varies. Only the figures in them were compared. */
  wording: string[];
  /** Fields that had another value in every run, as an id has. */
  changing: string[];
  /** How to leave those two kinds of field out. */
  advice?: string;
  /** How many runs a comparison with one baseline would have held against their faults. */
  unlike_first_baseline: number;
}

const OUTCOMES_KEPT = 10;

export function variationOf(
  inputs: (readonly [name: string, Baselines])[],
  { fields: wording }: Wording,
  world: World,
): Omit<Variation, 'varies' | 'unlike_first_baseline'> {
  const changing = [...new Set(inputs.flatMap(([, { unaided }]) => changingIn(unaided)))].sort();
  return {
    inputs: inputs.map(([input, { unaided }]) => ({ input, runs: unaided.length, outcomes: outcomesOf(unaided) })),
    ...{ wording, changing, advice: adviceOn([...new Set([...wording, ...changing])], world) },
  };
}

function outcomesOf(unaided: readonly Unaided[]): Variation['inputs'][number]['outcomes'] {
  const alike = new Map<string, Unaided[]>();
  for (const run of unaided) {
    const key = outcomeKey(run.observed);
    alike.set(key, [...(alike.get(key) ?? []), run]);
  }
  const outcomes = [...alike.values()]
    .map((runs) => ({ runs: runs.length, ...inWords(runs[0] as Unaided) }))
    .sort((a, b) => b.runs - a.runs);
  const firstForbidden = outcomes.findIndex(({ forbidden }) => forbidden);
  return outcomes.filter((_, at) => at < OUTCOMES_KEPT - 1 || at === Math.max(firstForbidden, OUTCOMES_KEPT - 1));
}

function inWords({ observed, forbidden }: Unaided): { what: string; forbidden?: string } {
  const { status, waitingFor, timedOut, effects, questions } = observed;
  const waits = `waits for ${waitingFor === 'event' ? 'an' : 'a'} ${waitingFor}`;
  const end = timedOut ? 'is stuck' : waitingFor ? waits : `ends as ${status}`;
  const why = questions.length > 0 ? ` (${clip(questions.map((asked) => asked.why).join(' '), 200)})` : '';
  const did = effects.length > 0 ? `does ${show(effects.length > 1 ? effects : effects[0])}` : 'has no effect';
  return { what: `It ${did}, and ${end}${why}.`, ...(forbidden.length > 0 && { forbidden: forbidden.join(' ') }) };
}

function changingIn(unaided: readonly Unaided[]): string[] {
  const runs = unaided.map(({ observed }) => observed.effects.flatMap(fieldsOf));
  return [...new Set(runs.flat().map(([field]) => field))].filter((field) => {
    const values = runs
      .map((fields) => fields.flatMap(([name, leaf]) => (name === field ? JSON.stringify(leaf) : [])).sort())
      .flatMap((leaves) => (leaves.length > 0 ? leaves.join() : []));
    return values.length > Math.max(2, runs.length / 2) && new Set(values).size === values.length;
  });
}

function adviceOn(fields: readonly string[], world: World): string | undefined {
  if (fields.length === 0) return undefined;
  if (world.observe) return 'To compare nothing of a field, leave it out of what "observe" returns.';
  const quoted = [...(world.ignore ?? []), ...fields].map((field) => `'${field.replace(/['\\]/g, '\\$&')}'`);
  return `To compare nothing of these, put this in the drill file: ignore: [${quoted.join(', ')}]`;
}

/** Why what happened with no fault keeps a drill from passing. */
export function failuresWithNoFault({ inputs }: Pick<Variation, 'inputs'>): string[] {
  return inputs.flatMap(({ input, runs, outcomes }) => {
    const wrong = outcomes.filter(({ forbidden }) => forbidden);
    const times = wrong.reduce((total, outcome) => total + outcome.runs, 0);
    if (wrong[0]) return `"${input}" goes wrong in ${times} of ${runs} runs with no fault. ${wrong[0].forbidden}`;
    return outcomes[0]?.runs === 1 ? `Inconclusive: no two runs of "${input}" with no fault had the same outcome.` : [];
  });
}
