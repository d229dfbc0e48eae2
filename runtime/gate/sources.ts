// Two checks that every action has: a stranger's text chooses no target, and no number comes from nowhere. `choices.ts`
// finds out what a model chose and what it knew, and `src/guards` does the judging.
import { concern } from '../../policies/verdict.ts';
import type { ActionSpec } from '../../src/define/action.ts';
import { type Failure, failure } from '../../src/errors/errors.ts';
import type { Argument } from '../../src/guards/arguments.ts';
import { describeMadeUp, type MadeUp, madeUpAmong, numbersAmong } from '../../src/guards/numbers.ts';
import { type Reading, readingOf, type Source } from '../../src/guards/parts.ts';
import { describePlanted, plantedAmong } from '../../src/guards/targets.ts';
import type { ActionRow } from '../../src/record/action-row.ts';
import { ofKind, type Place } from '../../src/record/entries.ts';
import { isOutside } from '../../src/record/outside.ts';
import type { Json } from '../../src/values/json.ts';
import type { Scope } from '../invoke/invoke.ts';
import type { ActionDraft } from '../store/writes/ledger.ts';
import { hasHadItsTry, journalOf, needingSource, readingsOf, traceCall, traceTurn } from './choices.ts';
import type { GuardResults } from './guards.ts';

/** Their names among the guards that fired, and the codes of their reasons. */
export const SOURCE_CHECKS = { target: 'planted_target', number: 'no_source' } as const;

/** Of one kind, on a card or in an answer to a model. */
const FINDINGS_SHOWN = 5;

interface Judged {
  write: ActionDraft | ActionRow;
  spec: ActionSpec;
  title: string;
  snapshot: Snapshot;
}

interface Snapshot {
  before: Json;
  /** The arguments that it read, and may merely repeat. */
  given: string[];
}

export async function checkSources(scope: Scope, { write, spec, title, snapshot }: Judged): Promise<GuardResults> {
  const results: GuardResults = { fired: [], concerns: [] };
  const isRow = 'status' in write;
  // It has passed with no review, and not for being watched, so neither check fired.
  const hasPassed = isRow && ['approved', 'held'].includes(write.status) && !write.watched?.reasons.length;
  if (hasPassed && write.cleared.length === 0) return results;
  const journal = await journalOf(scope, write);
  // What the model knew when it chose does not change, so a recheck raises nothing that the gate did not.
  const [verdict] = ofKind(journal.own, 'action').filter(({ data }) => data.id === write.id && data.fired);
  // After a guard's denial that was only watched, the gate did not come this far.
  const wasCutShort = verdict?.data.watched?.verdict === 'deny';
  const asks = (code: string): boolean => wasCutShort || (verdict?.data.fired?.includes(code) ?? true);
  const { chosen, isModelsCall, readings, hasItsTry } = await (isOutside(scope.run) ? traceCall : traceTurn)(
    scope,
    journal,
    write,
    spec,
  );

  const planted = asks(SOURCE_CHECKS.target) ? plantedAmong(chosen, readings).map(describePlanted) : [];
  const snapshots = isRow ? [snapshot, { ...snapshot, before: write.before }] : [snapshot];
  const madeUp =
    isModelsCall && asks(SOURCE_CHECKS.number) ? madeUpIn({ spec, title }, chosen, readings, snapshots) : [];
  // A planted target is for a person to see, so such a write is not given a second try.
  if (madeUp.length > 0 && planted.length === 0 && hasItsTry()) {
    return { fired: [SOURCE_CHECKS.number], concerns: [], objection: tryAgain(madeUp) };
  }

  const raise = (code: string, messages: string[], fix: string): void => {
    if (messages.length === 0) return;
    const more = messages.length - FINDINGS_SHOWN;
    const message = [...messages.slice(0, FINDINGS_SHOWN), ...(more > 0 ? [`There are ${more} more.`] : [])].join('\n');
    results.fired.push(code);
    results.concerns.push(concern(scope.runtime.policy, { code, message, fix }));
  };
  raise(
    SOURCE_CHECKS.target,
    planted,
    'Anybody may have written that text. Check the value with the person who asked.',
  );
  raise(
    SOURCE_CHECKS.number,
    madeUp.map(describeMadeUp),
    'The model may have made it up. Check it against the record.',
  );
  return results;
}

/** For a step that is being put into a plan, while its model can still mend it. Undefined if it may go in. */
export async function checkProposal(
  scope: Scope,
  {
    place,
    given,
    snapshot,
    ...step
  }: Pick<Judged, 'spec' | 'title'> & { place: Place; given: Json; snapshot: () => Promise<Snapshot> },
): Promise<Failure | undefined> {
  const chosen = needingSource(step.spec, given);
  if (step.spec.operations.undo || numbersAmong(chosen).length === 0) return undefined;
  const journal = await journalOf(scope, place);
  if (hasHadItsTry(journal, place)) return undefined;
  const readings = readingsOf(scope, journal, place);
  if (madeUpIn(step, chosen, readings, []).length === 0) return undefined;
  if (plantedAmong(chosen, readings).length > 0) return undefined;
  const madeUp = madeUpIn(step, chosen, readings, [await snapshot()]);
  return madeUp.length > 0 ? tryAgain(madeUp) : undefined;
}

function madeUpIn(
  { spec, title }: Pick<Judged, 'spec' | 'title'>,
  chosen: Argument[],
  readings: Reading[],
  snapshots: Snapshot[],
): MadeUp[] {
  if (spec.operations.undo) return [];
  const more = snapshots.map(({ before, given }): Source => ({ kind: 'tool', input: given, value: before }));
  // The user will be shown the title, and nothing is sent until they have agreed to it.
  if (spec.confirmWithinMs) more.push({ kind: 'reviewer', value: title });
  return madeUpAmong(chosen, [...readings, ...more.map((source) => readingOf(source))]);
}

function tryAgain(madeUp: MadeUp[]): Failure {
  const advice = madeUp.every(({ hint }) => hint)
    ? 'Correct it and make the call again.'
    : 'Do not guess. Read the record and use its number, work the number out with a tool, or tell the user the figure and ask.';
  return failure(SOURCE_CHECKS.number, [...madeUp.slice(0, FINDINGS_SHOWN).map(describeMadeUp), advice].join(' '));
}
