import { isRecord } from '../../../src/values/json.ts';
import { lacking, show } from '../../drill/judge.ts';
import { generalize } from '../../drill/scenario.ts';
import type { Outcome } from '../../drill/session.ts';
import type { Expectations } from '../case.ts';
import { compileCheck, denialsOf, factsOf, interventionOf, type Mismatch } from '../facts.ts';

/** One part of a run's business result, in a form that two runs of a case can share. */
export interface ResultPart {
  what: string;
  value: unknown;
  tool?: string;
}

export function resultPartsOf({ same = [] }: Expectations, outcome: Outcome, ignore: readonly string[]): ResultPart[] {
  const { run, reviews, observed, values } = outcome;
  const interventions = {
    denial: denialsOf(outcome),
    review: reviews.filter(({ kind }) => kind !== 'audit').map(interventionOf),
  };
  const effects = observed.effects.map((value): ResultPart => {
    const tool = isRecord(value) && typeof value.action === 'string' ? value.action : undefined;
    return { what: 'effect', value, tool };
  });
  return [
    ...effects.filter(({ tool }) => !ignore.includes(tool ?? '')),
    ...Object.entries(interventions).flatMap(([what, happened]) => {
      const distinct = new Map(happened.map(({ names, tool }) => [names.join(), { what, value: names[0], tool }]));
      return [...distinct.values()];
    }),
    { what: 'status', value: run.status },
    ...same.map((source) => {
      const answer = compileCheck(source).evaluate(factsOf(outcome));
      const value = answer.ok ? answer.value : `unreadable in run ${run.id}: ${answer.problem}`;
      return { what: source, value: generalize(typeof value === 'bigint' ? Number(value) : value, values) };
    }),
  ];
}

/** Compares a repeat of a case with its first run. */
export function checkConsistency(parts: ResultPart[], first: ResultPart[]): Mismatch | undefined {
  const [[extra], lacked] = [lacking(parts, first), lacking(first, parts)];
  const missing = lacked.find(({ what }) => what === extra?.what) ?? lacked[0];
  const has = (part: ResultPart | undefined): string =>
    part ? `the ${part.what} ${show(part.value)}` : 'no such thing';
  if (!extra && !missing) return undefined;
  const message = `This repeat has ${has(extra)}, where the first has ${has(missing)}.`;
  return { layer: 'consistency', tool: (extra ?? missing)?.tool, message };
}
