// The faults that a search tries, and the rules that pin one of them to a point.

import type { Fault } from '../../src/define/fault.ts';
import { compileRules } from '../rules/compile.ts';
import type { Compiled, FaultRule, RuleSource } from '../rules/rule.ts';
import type { Visit } from './path.ts';

/** More calls than any limit on attempts or turns lets a run make. */
const FOR_GOOD = 1000;

/** Each fault of these rules once, whatever their schedules and probabilities. Its id is that of its first rule. */
export function faultsToTry({ own, packed }: Compiled, ownFaults: readonly Fault[] = []): FaultRule[] {
  const distinct = new Map<string, RuleSource>();
  for (const rule of [...own, ...packed]) {
    const { target, condition, at } = rule.source;
    const { probability: _chance, ...inject } = rule.source.inject;
    // The point of a worker's fault has a default, so it is the parsed parameters that tell two faults apart.
    const key = JSON.stringify([target, rule.fault.type, rule.fault.name, rule.params, condition, at]);
    const id = own.includes(rule) ? rule.id : rule.id.replace(/\.[\w-]+$/, '');
    if (!distinct.has(key))
      distinct.set(key, { id, target, condition, at, inject: inject as RuleSource['inject'], schedule: 'once' });
  }
  return compileRules([...distinct.values()].flatMap(withOtherDraws), ownFaults);
}

/** These draw one field, and give it a value that its schema takes. Which field it is decides whether harm is done. */
const PLAUSIBLE = ['wrong_id', 'changed_value', 'stale_argument', 'shifted_date'];
/** Enough to miss one of three fields once in a hundred points. A draw that repeats another costs no run. */
const DRAWS = 12;

function withOtherDraws(rule: RuleSource): RuleSource[] {
  const others = PLAUSIBLE.includes(rule.inject.mutation as string) ? DRAWS - 1 : 0;
  const drawing = (draw: number): RuleSource => ({ ...rule, id: `${rule.id}.draw-${draw}`, draws_of_run: draw });
  return [rule, ...Array.from({ length: others }, (_, index) => drawing(index + 1))];
}

export const isOtherDraw = ({ source }: FaultRule): boolean => source.draws_of_run !== undefined;

/** A fault at one visit of a run's path. */
export interface Pin {
  fault: FaultRule;
  visit: Visit;
  rule: RuleSource & { id: string };
}

/** It fires once, at that visit. */
export function pinAt(path: readonly Visit[], visit: Visit, fault: FaultRule, id = fault.id): Pin {
  const nth = countUpTo(path, visit, fault, ({ point }) => point === visit.point);
  return { fault, visit, rule: { ...fault.source, id, at: visit.point, schedule: nth === 1 ? 'once' : { nth } } };
}

/** It fires at that visit, and then each time that the run makes that call again. */
export function pinFrom(path: readonly Visit[], visit: Visit, fault: FaultRule): Pin {
  const nth = countUpTo(path, visit, fault, ({ call }) => call === visit.call);
  const schedule = nth === 1 ? 'always' : { nth, burst: FOR_GOOD };
  return { fault, visit, rule: { ...fault.source, id: lastingId(fault), at: visit.call, schedule } };
}

/** A rule's schedule counts only the calls that its fault can act on. */
function countUpTo(
  path: readonly Visit[],
  visit: Visit,
  { id }: FaultRule,
  isAlike: (other: Visit) => boolean,
): number {
  return path.slice(0, path.indexOf(visit) + 1).filter((other) => isAlike(other) && other.fits.includes(id)).length;
}

export const lastingId = ({ id }: FaultRule): string => `${id}.for-good`;
/** Two rules of a run cannot share an id. */
export const secondId = ({ id }: FaultRule): string => `${id}.second`;

/** Every rule that a search can give a run, for its report. */
export function withVariants(faults: readonly FaultRule[]): FaultRule[] {
  return faults.flatMap((fault) => [
    fault,
    { ...fault, id: secondId(fault) },
    { ...fault, id: lastingId(fault), times: Infinity },
  ]);
}
