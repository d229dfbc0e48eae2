// Defences that need no code are tried before they are advised: on the wrong write, which they must stop, and on the
// baselines' writes, which they must let through.
import type { ActionRecord } from '../../src/api/resources.ts';
import type { Evidence } from '../../src/define/context.ts';
import { grounded } from '../../src/guards/grounded.ts';
import type { JudgedCall } from '../../src/guards/ready-made.ts';
import { MAIN_STRAND } from '../../src/protocol/activities.ts';
import { leavesOf, valuesAt } from '../../src/values/field-path.ts';
import type { Json } from '../../src/values/json.ts';
import type { Outcome } from '../drill/session.ts';
import { entriesOf } from '../drill/trace.ts';
import { writesOf } from '../suite/facts.ts';
import { differences, keyOf } from './differences.ts';
import type { Remedy } from './finding.ts';

export interface Trying {
  outcome: Outcome;
  write: ActionRecord;
  /** Of every input. */
  baselines: readonly Outcome[];
}

type Grounded = NonNullable<Remedy['grounded']>;

/** The narrowest sources that do. If it would stop some good write too, it asks a person and does not deny. */
export async function fittingGrounded(
  { outcome, write, baselines }: Trying,
  field: string,
): Promise<Grounded | undefined> {
  const good = baselines.flatMap((baseline) =>
    writesOf(baseline).flatMap((made) => (made.name === write.name ? [{ baseline, made }] : [])),
  );
  const [sample] = good.flatMap(({ made }) => valuesAt(made.input, field));
  if (sample === undefined || typeof sample === 'boolean' || typeof sample === 'object') return undefined;
  const isDate = /^\d{4}-\d\d-\d\d/.test(`${sample}`);
  const isAmount = typeof sample === 'number' && !/(^i|_i|I)[dD]$/.test(keyOf(field));
  const judged = { [isAmount ? 'amounts' : isDate ? 'dates' : 'ids']: [field] };
  const sources = new Set(good.flatMap(({ baseline, made }) => sourcesOf(valuesAt(made.input, field), baseline)));

  let partly: Grounded | undefined;
  for (const from of [['user'], ...[...sources].map((source) => ['user', source])]) {
    const options = { ...judged, from };
    if (await passes(options, write, outcome)) continue;
    const passed = await Promise.all(good.map(({ baseline, made }) => passes(options, made, baseline)));
    if (passed.every(Boolean)) return options;
    if (passed.filter(Boolean).length * 2 >= passed.length) partly ??= { ...options, otherwise: 'review' };
  }
  return partly;
}

/** The fields of tools' results that hold one of the values, as `tool.field`. */
function sourcesOf(values: Json[], baseline: Outcome): string[] {
  const fieldsIn = (value: Json): string[] =>
    Array.isArray(value) ? value.flatMap(fieldsIn) : fieldsHolding(values, value);
  return evidenceIn(baseline).flatMap(({ kind, name, value }) =>
    kind === 'tool' ? fieldsIn(value).map((field) => `${name}.${field}`) : [],
  );
}

export function fieldsHolding(values: readonly (Json | undefined)[], record: Json | undefined): string[] {
  return differences(record, {}).flatMap(({ field, value }) => (field && values.includes(value) ? field : []));
}

async function passes(options: Grounded, write: ActionRecord, outcome: Outcome): Promise<boolean> {
  // It reads nothing else of a call.
  const call: Pick<JudgedCall, 'input' | 'evidence'> = { input: write.input, evidence: evidenceIn(outcome, write) };
  return (await grounded(options)(call as JudgedCall)) === true;
}

/** What people had said and tools had returned when the write reached the gate. */
function evidenceIn({ run, trace }: Outcome, write?: ActionRecord): Evidence[] {
  const gated = entriesOf(trace).findIndex(({ kind, data }) => kind === 'action' && data.id === write?.id);
  const heard = entriesOf(gated < 0 ? trace : trace.slice(0, gated)).flatMap(
    ({ id: entry, at, kind, data }): Evidence[] => {
      const when = { entry, at: new Date(at) };
      if (kind === 'user-message') return [{ ...when, kind: 'user', value: data.text }];
      if (kind === 'event') return [{ ...when, kind: 'event', name: data.event, value: data.payload }];
      if (kind !== 'call-result' || !data.ok || !data.policy || data.actionId) return [];
      return [{ ...when, kind: 'tool', name: data.name, input: data.input, value: data.output }];
    },
  );
  return [{ entry: '', kind: 'input', value: run.input, at: new Date(run.createdAt) }, ...heard];
}

export function pinningFits({ outcome, write, baselines }: Trying, field: string): boolean {
  const drifts = ({ run, trace }: Outcome, input: Json): boolean => {
    const valuesIn = (holder: Json): unknown[] =>
      [...leavesOf(holder)].flatMap(([leaf, key]) => (key === keyOf(field) ? [leaf] : []));
    const messages = entriesOf(trace, 'message').filter(({ strand }) => strand === MAIN_STRAND);
    const holders = [run.input, ...messages.map(({ data }) => data.message.payload)];
    const pinned = holders.map(valuesIn).find((values) => values.length > 0);
    return pinned !== undefined && valuesIn(input).some((value) => !pinned.includes(value));
  };
  const breaksNone = baselines.every((baseline) => writesOf(baseline).every(({ input }) => !drifts(baseline, input)));
  return breaksNone && drifts(outcome, write.input);
}

/** The condition of a rule that would have held the write, if its number is over any that a baseline wrote. */
export function fittingRule({ write, baselines }: Trying, field: string): string | undefined {
  const numberIn = (input: Json): unknown =>
    differences(input, {}).find((leaf) => leaf.field === field && /^[a-z_]\w*$/i.test(field))?.value;
  const usual = baselines
    .flatMap(writesOf)
    .flatMap(({ name, input }) => (name === write.name ? [numberIn(input)] : []))
    .filter((number) => typeof number === 'number');
  const [most, given] = [Math.max(...usual), numberIn(write.input)];
  return usual.length > 0 && typeof given === 'number' && given > most ? `input.${field} > ${most}` : undefined;
}
