// The last look at a write or an undo before it is sent.
import type { ReviewDetails } from '../../src/api/resources.ts';
import { type Failure, failure } from '../../src/errors/errors.ts';
import { limits } from '../../src/limits.ts';
import { type ActionRow } from '../../src/record/action-row.ts';
import { fingerprint } from '../../src/values/json.ts';
import { stateClearance } from '../gate/approval.ts';
import { inspect } from '../gate/inspect.ts';
import { inputOf, readSnapshot } from '../gate/values.ts';
import { giveVerdicts } from '../gate/verdict.ts';
import { amend, batchAt } from '../store/writes/ledger.ts';
import { apply, type Ledger } from './engine.ts';
import { planIsCleared } from './next.ts';
import { retryAt } from './recovery.ts';
import { type Recheck, Target } from './send.ts';

export function giveUp(ledger: Ledger, row: ActionRow, error: Failure, details?: ReviewDetails): Promise<ActionRow> {
  return apply(ledger, row, { is: 'stuck', error, details, role: ledger.policy.escalations.by });
}

export function unchecked(row: ActionRow): Recheck {
  return { decide: () => Promise.resolve({ go: row }) };
}

/** Takes a write through the gate again: on fresh state, and under the policy that is deployed now. */
export async function recheckWrite(target: Target, row: ActionRow, signal: AbortSignal): Promise<Recheck> {
  const { runtime, run } = target;
  const plan = row.inPlan ? await batchAt(runtime.db, run.id, row) : [];
  const siblings = plan.filter(({ id }) => id !== row.id);
  const midPlan = siblings.some(({ attempts }) => attempts > 0);
  // Before its first write, a plan is checked as a whole.
  const others = midPlan ? [] : siblings.filter(({ status }) => status === 'approved');
  const [own, ...ofOthers] = await Promise.all([
    inspect({ runtime, run, signal }, row),
    ...others.map((other) => inspect({ runtime, run, signal }, other)),
  ]);

  async function decide(ledger: Ledger): ReturnType<Recheck['decide']> {
    const { tx } = ledger;
    const { resource = null, records } = own;
    if (!own.denial && (resource !== row.resource || records.length > row.records.length)) {
      // A deploy or the state has changed what it is judged on, so it was judged without holding all of that.
      return { stay: await amend(tx, row, { resource, records, holdsResource: false }) };
    }
    const batch = { run, midPlan, siblings: siblings.filter((sibling) => !others.includes(sibling)) };
    const [checked = row] = await giveVerdicts(ledger, batch, [own, ...ofOthers]);
    const passed = !own.denial && (checked.status === 'approved' || checked.status === 'held');
    if (passed && (!row.inPlan || planIsCleared(await batchAt(tx, run.id, row), tx.now))) return { go: checked };
    const released = checked.holdsResource ? await amend(tx, checked, { holdsResource: false }) : checked;
    return { stay: passed ? undefined : released };
  }
  return { inspected: own, decide };
}

/** An undo goes ahead only on the state that its write left, or on one that a reviewer has seen. */
export async function recheckUndo(
  target: Target,
  row: ActionRow,
  write: ActionRow,
  signal: AbortSignal,
): Promise<Recheck> {
  const { runtime, run, spec, operation } = target;
  const stay = (change: (ledger: Ledger) => Promise<ActionRow>): Recheck => ({
    decide: async (ledger) => ({ stay: await change(ledger) }),
  });
  const stop = (error: Failure, details?: ReviewDetails): Recheck =>
    stay((ledger) => giveUp(ledger, row, error, details));

  if (!spec || !operation) {
    return stop(
      failure('definition_gone', `No ${row.kind} is defined for "${row.name}".`, 'Deploy it again, then retry.'),
    );
  }
  if (row.kind === 'finalize' || !spec.snapshot) return unchecked(row);
  const state = await readSnapshot(
    { runtime, run, signal },
    { ...write, when: 'undo' },
    spec,
    await inputOf(spec, write),
  );
  if (!state.ok) {
    const checks = row.checks + 1;
    if (state.error.class !== 'environment' || checks >= limits.recheckRounds) return stop(state.error);
    return stay(({ tx }) => amend(tx, row, { checks, dueAt: retryAt(checks, tx.now), holdsResource: false }));
  }
  const stateHash = fingerprint(state.value.before);
  if (stateHash === write.afterHash || row.cleared.includes(stateClearance(stateHash))) return unchecked(row);
  const message = write.afterHash
    ? 'The state has changed since the write, and the undo would overwrite that change.'
    : 'The state that the write left is not on record, so a later change cannot be ruled out.';
  const error = failure('state_changed', message, 'Decide "retry" to undo it all the same, or "resolve" to leave it.');
  return stop(error, { before: state.value.before, expected: write.after ?? undefined });
}
