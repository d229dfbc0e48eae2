// What a run did to the world, in a form in which two runs can be compared.

import type { Review } from '../../src/api/resources.ts';
import { describeError } from '../../src/errors/errors.ts';
import { isRecord, type Json, toJson } from '../../src/values/json.ts';
import type { Aftermath, World } from './definition.ts';
import type { Played } from './play.ts';
import { generalize, type Values } from './scenario.ts';
import { entriesOf } from './trace.ts';

export async function effectsOf(world: World, aftermath: Aftermath, played: Played): Promise<Json[]> {
  const effects = world.observe
    ? await world.observe(aftermath)
    : [played, played.second ?? []].flat().flatMap((one) => witnessedWrites(world, aftermath, one));
  return generalize(toJson(effects, 'What observe returned') as Json[], aftermath.values);
}

/** A write that was undone counts as no effect, unless the scenario asked for the undo. */
function witnessedWrites({ ignore = [] }: World, { scenario }: Aftermath, { run, trace }: Played): object[] {
  const receipts = entriesOf(trace, 'witness');
  return run.actions.flatMap(({ id, name: action, input, status }) => {
    const isOnRecord = ['applied', 'undone', 'undo_failed', 'held'].includes(status);
    const times = Math.max(Number(isOnRecord), receipts.filter(({ data }) => data.id === id).length);
    const write = { action, input: without(ignore, action, input) };
    const writes = Array.from({ length: times }, () => write);
    if (status !== 'undone') return writes;
    return scenario.undo ? [...writes, { undo: write }] : writes.slice(1);
  });
}

function without(ignore: readonly string[], path: string, value: Json | undefined): unknown {
  if (ignore.includes(path)) return undefined;
  if (Array.isArray(value)) return value.map((item) => without(ignore, path, item));
  return isRecord(value)
    ? Object.fromEntries(Object.entries(value).map(([key, item]) => [key, without(ignore, `${path}.${key}`, item)]))
    : value;
}

/** Equal for two reviews that ask a person the same thing. */
export function questionOf({ ignore = [] }: World, values: Values, review: Review): string {
  const { kind, action, step, reasons, input } = review;
  const asked = kind === 'approval' ? generalize(without(ignore, action ?? step ?? '', input), values) : undefined;
  return JSON.stringify([kind, action, step, reasons.map(({ code }) => code), asked]);
}

/** An invariant that throws has not been shown to hold. */
export async function brokenInvariants({ invariants = {} }: World, aftermath: Aftermath): Promise<string[]> {
  const broken: string[] = [];
  for (const [name, invariant] of Object.entries(invariants)) {
    const problem = await problemOf(() => invariant(aftermath));
    if (problem) broken.push(`${name}: ${problem}`);
  }
  return broken;
}

export async function problemOf(check: () => unknown): Promise<string | undefined> {
  try {
    const answer = await check();
    return answer === true ? undefined : typeof answer === 'string' && answer ? answer : 'It does not hold.';
  } catch (error) {
    return `It could not be checked: ${describeError(error)}`;
  }
}
