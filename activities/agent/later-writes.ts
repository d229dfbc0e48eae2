// A model makes all the calls of a turn before it has seen a result, so a later write may count on an earlier one: an
// email tells of a refund. If the earlier one did not go as asked, the model decides again.
import { withdraw } from '../../runtime/runs/cancel.ts';
import { getAction } from '../../runtime/store/writes/ledger.ts';
import { BUILT_IN_TOOLS } from '../../src/define/checks.ts';
import { type Failure, failure } from '../../src/errors/errors.ts';
import { type ActionRow, isUnsent } from '../../src/record/action-row.ts';
import { type CallResult, type Place, placeKey } from '../../src/record/entries.ts';
import { isRecord } from '../../src/values/json.ts';
import { clip } from '../../src/values/text.ts';
import type { Turn } from './transcript.ts';

/** The row as it stands, or cancelled if it may count on a write that went wrong. */
export async function unlessOvertaken(turn: Turn, row: ActionRow): Promise<ActionRow> {
  const { strand } = turn;
  const error = isUnsent(row) && whyOvertaken(turn, row, [row.name]);
  if (!error) return row;
  return strand.transaction(async (tx) => {
    await withdraw({ ...strand.runtime, tx }, (place) => placeKey(place) === placeKey(row), error);
    return getAction(tx, row.id);
  });
}

/** `peers`: the calls that it stands beside, and does not count on, such as those of the same action. */
export function whyOvertaken({ strand, agent }: Turn, place: Place, peers: string[]): Failure | undefined {
  const reads = agent.spec.tools.filter(({ kind }) => kind === 'tool').map(({ name }) => name);
  const harmless = [...peers, ...reads, ...BUILT_IN_TOOLS];
  const earlier = strand
    .here('call-result')
    .filter(({ turn, call, data }) => turn === place.turn && call < place.call && !harmless.includes(data.name))
    .find(({ data }) => !data.ok || wasEdited(data) || data.writes?.notMade)?.data;
  if (!earlier) return undefined;
  const fate = wasEdited(earlier)
    ? 'was changed by a reviewer'
    : earlier.ok
      ? 'did not make all its writes'
      : 'was not done';
  const cause = `"${clip(earlier.name, 64)}" before it ${fate}`;
  return failure('not_run', `The call of ${cause}. Make this call again if it is still right.`);
}

/** The ledger's answer holds the input only if a reviewer changed it. */
function wasEdited(result: CallResult): boolean {
  if (result.edited) return true;
  return result.ok && result.actionId !== undefined && isRecord(result.output) && 'input' in result.output;
}
