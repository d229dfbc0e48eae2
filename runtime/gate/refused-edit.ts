// Only a worker reads the target, so only it can find that an edit names an order that does not exist. That is a
// reviewer's slip, and must not end the write or its plan. The write goes back to what was proposed, and to that reviewer.

import { type ActionRow, EDIT_REFUSED } from '../../src/record/action-row.ts';
import { fingerprint } from '../../src/values/json.ts';
import { overrulings, type ReviewRow } from '../store/reviews/reviews.ts';
import type { RunTx } from '../store/runs/runs.ts';
import { apply, type Ledger, voidLaterSteps } from '../writes/engine.ts';
import type { WriteEvent } from '../writes/events.ts';
import { parsedOf } from './values.ts';

/** The review whose edit has given this row its input, unless the gate has passed that input since. */
export async function pendingEdit(tx: RunTx, row: ActionRow): Promise<ReviewRow | undefined> {
  if (!tx.overruled || row.status !== 'proposed' || parsedOf(row)) return undefined;
  return (await overrulings(tx, [tx.runId], row)).findLast(({ topic, status, decisions }) => {
    const isOwn = topic.on === 'action' && topic.actionId === row.id && status === 'decided';
    return isOwn && fingerprint(decisions.at(-1)?.body.input ?? null) === fingerprint(row.input);
  });
}

/** The gate then judges the first input again, and opens a new review, which gives the reason. */
export async function refuseEdit(
  ledger: Ledger,
  row: ActionRow,
  { id, input, title, role, decisions }: ReviewRow,
  { title: edited, error, deniedOn, note }: WriteEvent<'denied'>,
): Promise<ActionRow> {
  // Its decision stays on record, but it is not listed as decided, since nothing came of it.
  await ledger.tx.rows("UPDATE belay.reviews SET status = 'superseded' WHERE id = $1", [id]);
  const message = `${decisions.at(-1)?.by} changed this to "${edited}", which was refused: ${error?.message}`;
  const demand = { by: role, code: EDIT_REFUSED, message };
  if (row.inPlan) await voidLaterSteps(ledger, row, `put back to "${title}", since its edit was refused`, role);
  return apply(ledger, row, { is: 'edit-refused', input, title, deniedOn, demand, note });
}

export function wasPutBack({ demands }: ActionRow): boolean {
  return demands.some(({ code }) => code === EDIT_REFUSED);
}
