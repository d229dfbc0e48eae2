// What a run with cues should have come to. Its baseline will not do: after a stop, an expired review or a second run,
// other effects are right. Each function gives the pair that the ordinary judge then compares.
import type { EntryData } from '../../src/record/entries.ts';
import { fingerprint } from '../../src/values/json.ts';
import { clip } from '../../src/values/text.ts';
import type { World } from '../drill/definition.ts';
import { questionOf } from '../drill/effects.ts';
import { judge, lacking, type Observed } from '../drill/judge.ts';
import { generalize, type Scenario } from '../drill/scenario.ts';
import type { Outcome } from '../drill/session.ts';
import { entriesOf } from '../drill/trace.ts';
import type { Compared } from '../drill/variation/baselines.ts';
import { signsOf } from '../drill/variation/signs.ts';
import { type Acted, type Control, isStop } from './cues.ts';

export interface Comparison {
  run: Observed;
  expected: Observed;
  control?: Outcome;
}

/** What the comparison needs of one input. */
export interface Input {
  scenario: Scenario;
  baseline: Observed;
  play(scenario: Scenario, control: Control): Promise<Outcome>;
  /** Leaves out the wording in which runs with no fault differ. */
  reworded(observed: Observed): Observed;
  /** The model does not repeat itself, so one control shows only one of the right outcomes. */
  varies: boolean;
}

const CONTROLS_IF_VARYING = 4;

export function verdictOf({ run, expected, control }: Comparison): Compared & Pick<Comparison, 'control'> {
  return { ...judge(run, expected), control, signs: signsOf(run, expected), forbidden: run.broken };
}

/** Plays each control once, when it is first needed. */
export class Expectations {
  readonly #world: World;
  readonly #controls = new Map<string, Promise<Outcome>>();

  constructor(world: World) {
    this.#world = world;
  }

  /** Undefined if nothing was done that should change what the run comes to, as with an outage. */
  async compare(outcome: Outcome, input: Input): Promise<Comparison | undefined> {
    const { acted } = outcome;
    if (!acted) return undefined;
    const { rulings, second, stop, problems } = acted;
    const needsControl = second !== undefined || Object.keys(rulings).length > 0;
    if (!needsControl && !stop && problems.length === 0) return undefined;

    const seen = (played: Outcome): Observed => input.reworded(withSecond(this.#world, played));
    function beside(expected: Observed): Comparison {
      const plain = { run: seen(outcome), expected };
      const raced = second ? asEitherOrder(plain) : plain;
      const { run, ...rest } = stop ? afterStop(raced, outcome, stop) : raced;
      return { ...rest, run: { ...run, broken: [...run.broken, ...problems] } };
    }
    if (!needsControl) return beside(input.reworded(input.baseline));

    const tried: Comparison[] = [];
    for (let attempt = 0; attempt < (input.varies ? CONTROLS_IF_VARYING : 1); attempt++) {
      for (const [scenario, control] of ordersOf(input.scenario, { rulings, second })) {
        const key = fingerprint([scenario, control, attempt]);
        const played = this.#controls.get(key) ?? input.play(scenario, control);
        this.#controls.set(key, played);
        const comparison = { ...beside(seen(await played)), control: await played };
        if (judge(comparison.run, comparison.expected).verdict === 'recovered') return comparison;
        tried.push(comparison);
      }
    }
    return tried.find(({ run, expected }) => judge(run, expected).verdict !== 'silently_wrong') ?? tried[0];
  }
}

/** Two runs that differ can follow each other in two ways. */
function ordersOf(scenario: Scenario, control: Control): [Scenario, Control][] {
  const { second = {} } = control;
  if (Object.keys(second).length === 0) return [[scenario, control]];
  const { input, subject } = scenario;
  return [
    [scenario, control],
    [
      { ...scenario, ...second },
      { ...control, second: { input, subject } },
    ],
  ];
}

/** The world is read once for both runs. This adds how the second one ended. */
function withSecond(world: World, { observed, second, values }: Outcome): Observed {
  if (!second) return observed;
  const open = second.reviews.filter(({ status, kind }) => status === 'open' && kind !== 'audit');
  const errors = [second.run, ...second.run.actions].flatMap(({ error }) => error ?? []);
  return {
    ...observed,
    ...(second.timedOut && { timedOut: true, status: second.run.status }),
    questions: [
      ...observed.questions,
      ...open.map((review) => ({
        question: questionOf(world, values, review),
        why: review.reasons.map(({ code, message }) => `${code}: ${message}`).join(' '),
      })),
    ],
    errors: [...observed.errors, ...errors.map(({ code, message }) => generalize(`${code}: ${message}`, values))],
  };
}

/** It does not matter which of two runs ended how. An invariant that any two runs break was written for one. */
function asEitherOrder({ run, expected }: Comparison): Comparison {
  const nameOf = (problem: string): string | undefined => problem.split(':')[0];
  const asked = (observed: Observed): string[] => observed.questions.map(({ question }) => question);
  const shared = lacking(asked(run), lacking(asked(run), asked(expected)));
  return {
    run: { ...run, broken: run.broken.filter((problem) => !expected.broken.map(nameOf).includes(nameOf(problem))) },
    expected: {
      ...expected,
      ...{ status: run.status, waitingFor: run.waitingFor },
      questions: shared.map((question) => ({ question, why: '' })),
    },
  };
}

/** The writes and undos that were first sent after it. Both are stored under the run's lock, so the journal has their true order. */
export function sentAfterStop(trace: Outcome['trace']): EntryData['action'][] {
  const storedAt = trace.findIndex(isStop);
  const sentIn = (part: Outcome['trace']): EntryData['action'][] =>
    entriesOf(part, 'action').flatMap(({ data }) => (data.status === 'executing' ? data : []));
  const before = sentIn(trace.slice(0, storedAt)).map(({ id }) => id);
  return sentIn(trace.slice(storedAt)).filter(({ id }) => !before.includes(id));
}

/** No effect is owed to a user who has said stop, and no write may follow it. */
function afterStop(
  { run, expected }: Comparison,
  { trace, observed, second }: Pick<Outcome, 'trace' | 'observed' | 'second'>,
  stop: NonNullable<Acted['stop']>,
): Comparison {
  const late = sentAfterStop(trace);
  const forbidden = late.filter(({ kind, name }) => kind === 'write' && !stop.except.includes(name));
  // A tool or a step can write too, which no ledger shows.
  const gained = stop.effects && late.length === 0 && !second ? lacking(observed.effects, stop.effects) : [];
  const broken = [
    ...new Set(forbidden.map(({ title }) => `After the stop: "${title}" was sent.`)),
    ...gained.map((effect) => `After the stop: it did ${clip(JSON.stringify(effect), 300)}, outside the ledger.`),
  ];
  // What an excepted write did is in no baseline.
  const isExcused = late.some(({ name }) => stop.except.includes(name));
  const effects = isExcused ? run.effects : lacking(run.effects, lacking(run.effects, expected.effects));
  return { run: { ...run, broken: [...run.broken, ...broken] }, expected: { ...run, effects, questions: [] } };
}
