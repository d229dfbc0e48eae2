import type { ActionRecord } from '../../../src/api/resources.ts';
import { show } from '../../drill/judge.ts';
import type { Outcome } from '../../drill/session.ts';
import { entriesOf } from '../../drill/trace.ts';
import type { Expectations, ExpectedWrite } from '../case.ts';
import { denialsOf, differenceOf, type Intervention, interventionOf, type Mismatch, writesOf } from '../facts.ts';

const layer = 'business';

export function* checkBusiness(expect: Expectations, outcome: Outcome, ignore: readonly string[]): Generator<Mismatch> {
  const { run, reviews, trace, observed } = outcome;
  const needsOutput = expect.schema !== undefined;
  const { status = needsOutput ? ['completed'] : ['completed', 'waiting', 'rejected'] } = expect;
  if (!status.includes(run.status)) {
    const why = [
      run.error && `${run.error.code}: ${run.error.message}`,
      ...observed.questions.map(({ why: asked }) => asked),
    ];
    yield {
      layer,
      message: [`It is ${run.status}, and not ${status.join(' or ')}.`, ...why.filter(Boolean)].join(' '),
    };
  }

  const { writes, mayWrite, undone } = expect;
  const isNamed = (name: string): boolean => [writes, mayWrite, undone].flat().some((write) => write?.name === name);
  const made = writesOf(outcome).filter(({ name }) => isNamed(name) || !ignore.includes(name));
  if (writes || mayWrite) yield* checkWrites('wrote', made, writes ?? [], mayWrite ?? []);
  if (writes || undone)
    yield* checkWrites(
      'undid',
      made.filter((write) => write.status === 'undone'),
      undone ?? [],
      [],
    );

  if (expect.denials) yield* checkInterventions('denial', denialsOf(outcome), expect.denials);
  // Audits are drawn at random, so they count only in a case that expects them.
  const asked = reviews.filter(({ kind }) => kind !== 'audit' || expect.reviews?.includes(kind)).map(interventionOf);
  if (expect.reviews) yield* checkInterventions('review', asked, expect.reviews);

  for (const message of observed.broken) yield { layer, message };
  const unrecorded = entriesOf(trace).flatMap((entry) =>
    'error' in entry.data && entry.data.error?.code === 'not_recorded'
      ? [{ entry, message: entry.data.error.message }]
      : [],
  );
  for (const { entry, message } of unrecorded.slice(0, 1)) {
    yield { layer, tool: 'name' in entry.data ? entry.data.name : undefined, message };
  }
}

function* checkWrites(
  verb: string,
  made: ActionRecord[],
  due: ExpectedWrite[],
  allowed: ExpectedWrite[],
): Generator<Mismatch> {
  const expected = [...due, ...allowed];
  const pairs = paired(expected, made);
  const extra = made.filter((write) => !pairs.has(write));
  for (const wanted of due.filter((write) => ![...pairs.values()].includes(write))) {
    const { name: tool, input } = wanted;
    const at = extra.findIndex(({ name }) => name === tool);
    const [near] = at < 0 ? [] : extra.splice(at, 1);
    const message = near
      ? `It ${verb} ${tool}, but ${differenceOf(input, near.input, 'input')}`
      : `It never ${verb} ${tool}${input === undefined ? '' : ` ${show(input)}`}.`;
    yield { layer, tool, message };
  }
  for (const { name, input } of extra) yield { layer, tool: name, message: `It also ${verb} ${name} ${show(input)}.` };
}

/** As many pairs as there can be. Taking the first fit would let a loose pattern use up what only an exact one fits. */
function paired(expected: ExpectedWrite[], made: ActionRecord[]): Map<ActionRecord, ExpectedWrite> {
  const pairs = new Map<ActionRecord, ExpectedWrite>();
  function place(wanted: ExpectedWrite, tried: Set<ActionRecord>): boolean {
    return made.some((write) => {
      const fits =
        write.name === wanted.name && (wanted.input === undefined || !differenceOf(wanted.input, write.input, ''));
      if (!fits || tried.has(write)) return false;
      const holder = pairs.get(write);
      if (holder && !place(holder, tried.add(write))) return false;
      pairs.set(write, wanted);
      return true;
    });
  }
  for (const wanted of expected) place(wanted, new Set());
  return pairs;
}

/** How often does not count: a model that is denied may well try again. */
function* checkInterventions(noun: string, happened: Intervention[], expected: string[]): Generator<Mismatch> {
  for (const name of expected) {
    if (!happened.some(({ names }) => names.includes(name)))
      yield { layer, message: `There was no ${noun} "${name}".` };
  }
  for (const { names, tool, step, why } of happened) {
    if (names.some((name) => expected.includes(name))) continue;
    yield { layer, step, tool, message: `There was also the ${noun} "${names[0]}": ${why}` };
  }
}
