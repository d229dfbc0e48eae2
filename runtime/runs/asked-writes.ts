// Every write that a run asked for, and what came of it. The ledger alone would not do: it lacks the calls that were
// refused before the gate and the plans that nobody committed, and it keeps each try at one write as a row of its own.
import { viewerOf, visibleOutcome } from '../../policies/visibility/views.ts';
import { byOutcome, type RunWrites, type WriteOutcome, type WriteSummary } from '../../src/api/writes.ts';
import { agentsIn } from '../../src/define/steps.ts';
import { type Failure, failure } from '../../src/errors/errors.ts';
import { fieldCalled } from '../../src/guards/field-names.ts';
import { MAIN_STRAND } from '../../src/protocol/activities.ts';
import { type ActionRow, isInDoubt, isUnsent, stands } from '../../src/record/action-row.ts';
import { branchOrder } from '../../src/record/branches.ts';
import type { Place } from '../../src/record/entries.ts';
import type { RunRow } from '../../src/record/run-row.ts';
import { leavesOf } from '../../src/values/field-path.ts';
import { fingerprint, type Json } from '../../src/values/json.ts';
import { titleOfProposal } from '../gate/values.ts';
import type { Runtime } from '../runtime.ts';
import { actionsWithin } from '../store/writes/ledger.ts';
import { callsOffLedger, type OffLedgerCall, undoneAmong } from '../store/writes/off-ledger.ts';

export interface AskedWrite extends Place {
  action: string;
  input: Json;
  outcome: WriteOutcome;
  /** The same for the writes of one turn or one plan, none of which is another try at its neighbour. */
  batch: string;
  row?: ActionRow;
  isProposal?: true;
  /** Of one that has no row. */
  error?: Failure;
}

type Run = Pick<RunRow, 'id' | 'flow' | 'variant' | 'actor' | 'input' | 'subject' | 'closedAt'>;

/** As the run's actor may see them. `ledger`: the run's rows, if the caller reads them too. */
export async function writesOfRun(runtime: Runtime, run: Run, ledger?: Promise<ActionRow[]>): Promise<RunWrites> {
  const asked = await askedWrites(runtime, run, ledger);
  const summaries = await Promise.all(asked.map((write) => summaryOf(runtime, run, write)));
  return byOutcome((outcome) => summaries.filter((_, index) => asked[index]?.outcome === outcome));
}

export async function summaryOf({ catalog, policy }: Runtime, run: Run, write: AskedWrite): Promise<WriteSummary> {
  const { action, input, row, isProposal, error } = write;
  if (row) {
    const why = row.error && visibleOutcome(policy, viewerOf(run), row).error;
    return { action, title: row.title, id: row.id, status: row.status, error: why ?? undefined };
  }
  // The action's own title is written for an input that meets its schema.
  const spec = isProposal && catalog.find(run, 'action', action)?.spec;
  return { action, title: await titleOfProposal(action, spec, input), error };
}

/** Oldest first, without those that a later call has taken the place of. `strand`: only it and its branches. */
export async function askedWrites(
  { db, catalog }: Runtime,
  run: Run,
  ledger?: Promise<ActionRow[]>,
  strand = MAIN_STRAND,
): Promise<AskedWrite[]> {
  const agents = agentsIn(catalog.flow(run)?.spec.steps.values());
  const listed = agents.flatMap(({ spec }) => [...spec.tools, ...spec.proposes]);
  const actions = listed.filter(({ kind }) => kind === 'action').map(({ name }) => name);
  const [all, calls] = await Promise.all([
    ledger ?? actionsWithin(db, run.id, strand),
    actions.length > 0 ? callsOffLedger(db, run.id, [...actions, DISCARD], strand) : [],
  ]);
  const rows = all.filter(({ kind }) => kind === 'write');
  const originals = rows.flatMap(({ duplicateOf }) => duplicateOf ?? []);
  const undone = originals.length > 0 ? await undoneAmong(db, originals) : [];
  return tally({ rows, calls, undone, isClosed: run.closedAt !== null });
}

export interface WriteRecord {
  rows: ActionRow[];
  calls: OffLedgerCall[];
  /** The ids of the writes that a `duplicate` repeats, and that have been undone since. */
  undone: string[];
  isClosed: boolean;
}

const DISCARD = 'discardPlan';

export function tally(record: WriteRecord): AskedWrite[] {
  const { rows, calls } = record;
  const asked = [
    ...rows.map((row) => fromRow(row, record)),
    ...calls.flatMap((call) => (call.name === DISCARD ? [] : (fromCall(call, record) ?? []))),
  ].sort(inOrder);
  const replaced = replacedAmong(asked);
  const ids = new Set<unknown>(rows.map(({ id }) => id));
  return asked.filter((write) => !replaced.has(write) && !isRedone(write, rows) && !ids.has(write.row?.duplicateOf));
}

/** A step that its plan has undone, and that a retry of the run has made again. */
function isRedone({ row }: AskedWrite, rows: ActionRow[]): boolean {
  if (row?.status !== 'undone' || !row.inPlan) return false;
  const stepOf = ({ inPlan, call, name, input }: ActionRow): string => fingerprint([inPlan, call, name, input]);
  return rows.some(
    (later) => later.visit > row.visit && (stands(later) || later.status === 'undone') && stepOf(later) === stepOf(row),
  );
}

function fromRow(row: ActionRow, { undone }: WriteRecord): AskedWrite {
  const { strand, visit, turn, call, name: action, input } = row;
  const outcome = row.duplicateOf && undone.includes(row.duplicateOf) ? 'undone' : outcomeOf(row);
  return { strand, visit, turn, call, action, input, outcome, batch: `${strand}/${visit}/${turn}`, row };
}

function outcomeOf(row: ActionRow): WriteOutcome {
  if (stands(row) || row.status === 'duplicate') return 'made';
  if (isUnsent(row)) return 'pending';
  if (isInDoubt(row)) return 'inDoubt';
  return row.status === 'undone' ? 'undone' : 'notMade';
}

/** Undefined for a call that was merged into another. */
function fromCall(asked: OffLedgerCall, { rows, calls, isClosed }: WriteRecord): AskedWrite | undefined {
  const { strand, visit, turn, call, name: action, input, error, isProposal } = asked;
  const write = { strand, visit, turn, call, action, input };
  if (error) {
    // What follows these words is advice for the model.
    const message = error.message.replace(/ Nothing was run\..*/s, '');
    return { ...write, outcome: 'notMade', batch: `${strand}/${visit}/${turn}`, error: { ...error, message } };
  }
  if (!isProposal) return undefined;

  const discard = calls.find(
    ({ name, error: failed, ...at }) =>
      name === DISCARD && !failed && at.strand === strand && at.visit === visit && inOrder(asked, at) < 0,
  );
  const proposal = { ...write, isProposal, batch: `${strand}/${visit}/plan/${discard?.turn}` };
  const isPassedOver = isClosed || rows.some((row) => row.inPlan && inOrder(asked, row) < 0);
  if (!discard && !isPassedOver) return { ...proposal, outcome: 'pending' };
  const fate = discard ? 'its agent discarded the plan' : 'this run did not commit it';
  return { ...proposal, outcome: 'notMade', error: failure('not_run', `It was proposed, and ${fate}.`) };
}

/**
 * A write that was not made gives way to a later one with the same input. A draft, whose input its author is expected
 * to correct, gives way to the next call of its action, unless that names another target. Any other write stays: that
 * 20 was paid does not make up for the 900 that was denied.
 */
function replacedAmong(asked: AskedWrite[]): Set<AskedWrite> {
  const open = asked.filter(({ outcome, isProposal }) => outcome === 'notMade' || isProposal);
  const inputs = new Map(open.length > 0 ? asked.map((write) => [write, fingerprint(write.input)]) : []);
  const successors = new Map<AskedWrite, AskedWrite>();
  // Two writes of one batch need a successor each.
  const taken = new Map(open.map(({ batch }) => [batch, new Set<AskedWrite>()]));

  function pair(write: AskedWrite, fits: (other: AskedWrite, isFree: boolean) => boolean): void {
    const ofBatch = taken.get(write.batch);
    const successor = asked.find((other) => other.action === write.action && fits(other, !ofBatch?.has(other)));
    if (!successor) return;
    successors.set(write, successor);
    ofBatch?.add(successor);
  }
  for (const write of open) {
    pair(write, (other, isFree) => {
      if (other === write || inputs.get(other) !== inputs.get(write)) return false;
      // A call that was declined, such as in a loop, adds nothing to a row with the same input.
      if (isDeclined(write) && other.row) return true;
      return canFollow(write, other) && (isFree || !write.row);
    });
  }
  for (const write of open.filter((one) => !successors.has(one) && isDraft(one))) {
    pair(write, (other, isFree) => {
      const isOwn = other.strand === write.strand || other.row?.inPlan === true;
      return isFree && isOwn && other.batch !== write.batch && canFollow(write, other) && !differInTarget(write, other);
    });
  }
  return new Set(successors.keys());
}

function isDeclined({ row, isProposal }: AskedWrite): boolean {
  return !row && !isProposal;
}

/** It never met the gate, or is a step of a plan that went back to its author. */
function isDraft({ row }: AskedWrite): boolean {
  return !row || (row.inPlan && row.attempts === 0);
}

function canFollow(write: AskedWrite, other: AskedWrite): boolean {
  // A call that could not be read would hide the verdict on one that could.
  if (isDeclined(other) && !isDeclined(write)) return false;
  // A plan holds a proposal once, however often it is made.
  return inOrder(write, other) < 0 && (write.isProposal ?? other.batch !== write.batch);
}

/** Whether the later write goes to another record, person or place than the draft did. */
function differInTarget(draft: AskedWrite, later: AskedWrite): boolean {
  const [own, others] = [targetsOf(draft), targetsOf(later)];
  const renamed = others.filter(({ field }) => !own.some((one) => one.field === field));
  return own.some(({ field, value }) => {
    const inField = others.filter((other) => other.field === field);
    // The mistake may have been the field's name.
    const rivals = inField.length > 0 ? inField : renamed;
    return rivals.length > 0 && !rivals.some((other) => isSameTarget(value, other.value));
  });
}

function targetsOf({ input }: AskedWrite): { field: string; value: string }[] {
  return [...leavesOf(input)]
    .filter(([, field]) => fieldCalled(field).isTarget)
    .map(([leaf, field]) => ({ field, value: `${leaf}`.toLowerCase().replace(/[\s#]/g, '') }));
}

/** "1002" may be the very mistake that "A-1002" corrects. */
function isSameTarget(drafted: string, later: string): boolean {
  return drafted === later || (/^\d+$/.test(drafted) && drafted === later.replace(/^\D+/, ''));
}

/** A branch counts as part of the visit that opened it. */
function inOrder(one: Place, other: Place): number {
  const [first = [], second = []] = [one, other].map(({ strand, visit, turn, call }) => [
    ...branchOrder(strand),
    ...[visit, turn, call],
  ]);
  return first.map((number, index) => number - (second[index] ?? 0)).find((difference) => difference !== 0) ?? 0;
}
