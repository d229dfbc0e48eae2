// The ways in which a run differs from its input's usual baseline, one by one, so that each can be counted over runs.
import { fingerprint, isRecord, type Json } from '../../../src/values/json.ts';
import { endOf, judge, lacking, type Observed } from '../judge.ts';
import { fieldsOf } from './wording.ts';

export interface Sign {
  /** Such as "another refund.amount". */
  kind: string;
  /** Such as the amount. */
  value: string;
}

/** None for a run that recovered. */
export function signsOf(run: Observed, usual: Observed): Sign[] {
  const { verdict } = judge(run, usual);
  if (verdict === 'recovered') return [];
  const asked = run.questions.map(({ question }) => question).sort();
  const signs = [
    ...effectSigns(run.effects, usual.effects),
    ...run.broken.map((problem) => ({ kind: `broken ${problem.split(':')[0]}`, value: '' })),
    ...(run.timedOut ? [{ kind: 'still moving', value: '' }] : []),
    ...(endOf(run) === endOf(usual) ? [] : [{ kind: `ends ${run.status} ${run.waitingFor}`, value: asked.join() }]),
    ...(verdict === 'failed' ? run.errors.map((error) => ({ kind: `error ${error.split(':')[0]}`, value: '' })) : []),
  ];
  // A refund that is left out in silence is not excused by one that the model leaves out and hands to a person.
  return signs.map(({ kind, value }) => ({ kind: `${verdict}: ${kind}`, value }));
}

function effectSigns(effects: Json[], usual: Json[]): Sign[] {
  const missing = lacking(usual, effects);
  const signs = lacking(effects, usual).flatMap((effect) => {
    const name = nameOf(effect);
    const at = missing.findIndex((other) => nameOf(other) === name);
    const [replaced] = at < 0 ? [] : missing.splice(at, 1);
    const [own, before] = [fieldsOf(effect), replaced === undefined ? [] : fieldsOf(replaced)];
    const lost = before.filter(([field]) => !own.some(([other]) => other === field));
    const changed = [...lacking(own, before), ...lost.map(([field]) => [field, undefined] as const)];
    const how = replaced === undefined ? 'extra' : 'another';
    if (changed.length === 0) return [{ kind: `${how} ${name}`, value: fingerprint(effect) }];
    return changed.map(([field, leaf]) => ({ kind: `${how} ${name} ${field}`, value: `${JSON.stringify(leaf)}` }));
  });
  return [...signs, ...missing.map((effect) => ({ kind: `no ${nameOf(effect)}`, value: fingerprint(effect) }))];
}

/** What `observe` returns has no name, so its keys stand for one. */
function nameOf(effect: Json): string {
  if (!isRecord(effect)) return typeof effect;
  return typeof effect.action === 'string' ? effect.action : Object.keys(effect).sort().join();
}

/** Values that came only once. With this many, the next run is likely to bring another. */
const OPEN_ENDED = 3;

/**
 * Whether runs with no fault have shown each of these, with the same value unless the model keeps making up new ones.
 * A value that came again when the fault was `repeated` is not made up.
 */
export function areAmong(signs: readonly Sign[], unaided: readonly Sign[], repeated: readonly Sign[]): boolean {
  return signs.every(({ kind, value }) => {
    const values = unaided.flatMap((seen) => (seen.kind === kind ? seen.value : []));
    const once = values.filter((one) => values.indexOf(one) === values.lastIndexOf(one));
    const cameAgain = repeated.some((again) => again.kind === kind && again.value === value);
    return values.includes(value) || (once.length >= OPEN_ENDED && !cameAgain);
  });
}
