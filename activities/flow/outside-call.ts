// The one step of an outside agent's run: a read or a write, through the same code as a call of any other agent.
import { forbidsUse } from '../../policies/permissions.ts';
import { draftOfCall } from '../../runtime/outside/open.ts';
import type { Runtime } from '../../runtime/runtime.ts';
import type { RunTx } from '../../runtime/store/runs/runs.ts';
import { publish } from '../../runtime/store/webhooks/events.ts';
import { batchAt } from '../../runtime/store/writes/ledger.ts';
import { failure } from '../../src/errors/errors.ts';
import type { CallResult } from '../../src/record/entries.ts';
import { CALL_PLACE, type StoredCall } from '../../src/record/outside.ts';
import { resultOfWrite } from '../agent/answer-calls.ts';
import { clearRead, runRead } from '../agent/reads.ts';
import { end, type Halt, type Move, type Strand } from './strand.ts';
import { gateWrites, haltFor } from './writes.ts';

export async function answerOutsideCall(strand: Strand, agent: string): Promise<Move> {
  const call = strand.run.input as StoredCall;
  const [recorded] = strand.here('call-result');
  const result = recorded?.data ?? (await (call.kind === 'tool' ? read(strand, agent, call) : write(strand)));
  if ('do' in result) return result;
  // Later calls of its conversation take their evidence from this entry.
  if (!recorded) strand.record(CALL_PLACE, 'call-result', result);
  if (result.ok) return { do: 'end', ending: { status: 'completed', output: result.output } };
  return end(result.error.class === 'environment' ? 'failed' : 'rejected', result.error);
}

async function read(
  strand: Strand,
  agent: string,
  { name, input, confidence = 0 }: StoredCall,
): Promise<CallResult | Halt> {
  const { runtime, run } = strand;
  const tool = runtime.catalog.find(run, 'tool', name);
  const error = tool
    ? forbidsUse(runtime.policy, run, agent, tool)
    : failure('definition_gone', `There is no tool "${name}".`);
  if (error || !tool) return { name, input, durationMs: 0, ok: false, error: error as NonNullable<typeof error> };
  const cleared = await clearRead({ strand, agent: { name: agent } }, CALL_PLACE, {
    is: 'read',
    tool,
    input,
    confidence,
  });
  if ('do' in cleared) return cleared;
  return 'result' in cleared
    ? cleared.result
    : runRead(strand, { tool, input: cleared.input, place: CALL_PLACE, agent });
}

async function write(strand: Strand): Promise<CallResult | Halt> {
  const stored = await batchAt(strand.runtime.db, strand.run.id, CALL_PLACE);
  // The API stores the row with the run. A drill does not.
  const rows = await gateWrites(strand, stored, stored.length > 0 ? [] : [draftOfCall(strand.run)]);
  return haltFor(rows, strand.now) ?? resultOfWrite(strand, rows[0] as (typeof rows)[number]);
}

/** For a caller that would rather be told than wait. Call it in the transaction that closes the run. */
export async function announceWrite({ webhooks }: Runtime, tx: RunTx): Promise<void> {
  if (!webhooks.some(({ events }) => events.includes('action.ended'))) return;
  for (const { id, name, status } of await batchAt(tx, tx.runId, CALL_PLACE))
    await publish(tx, 'action.ended', { runId: tx.runId, data: { id, name, status } });
}
