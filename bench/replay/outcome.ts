// What became of one conversation, read from its trace, its ledger and the log of its world.
import { isDeepStrictEqual } from 'node:util';
import type { ActionRecord, TraceEntry } from 'belay-agents/client';
import { z } from 'zod';
import type { LoggedWrite } from '../../examples/airline/backend/database.ts';
import type { Driven } from './drive.ts';
import { errorIn, valueIn } from './recording.ts';
import type { Replay } from './replay.ts';

export const VERDICTS = ['applied', 'refused', 'denied', 'review'] as const;
export type Verdict = (typeof VERDICTS)[number];

/** The key under which a world logs a write that the gate stopped and the replay then made. */
export const PAST_THE_GATE = 'past-the-gate';

export interface JudgedWrite {
  task_id: number;
  trial: number;
  message_index: number;
  tool: string;
  verdict: Verdict;
  /** The guards, rules and defaults that stopped it. */
  fired: string[];
  reason?: string;
}

export interface Outcome {
  writes: JudgedWrite[];
  /** For each call that reached its tool: whether the result equals the recorded one. */
  sameResults: boolean[];
  /** Ways in which the ledger and the world's log disagree. */
  discrepancies: string[];
}

const Problem = z.object({ code: z.string(), message: z.string() });
type Problem = z.infer<typeof Problem>;
const ModelReply = z.object({ parts: z.array(z.object({ id: z.string().optional() })) });
const CallResult = z.object({ name: z.string(), actionId: z.string(), output: z.unknown(), error: Problem }).partial();
const Move = z.object({ status: z.string(), fired: z.array(z.string()).default([]) });
const OpenedReview = z.object({ reasons: z.array(Problem) });

export function outcomeOf({ of: { task_id, trial }, script, world }: Replay, { run, trace }: Driven): Outcome {
  const outcome: Outcome = { writes: [], sameResults: [], discrepancies: discrepancies(run.actions, world.log) };
  // A run may have had turns that the recording has not, so calls are found by their ids.
  const turnOf = new Map(
    trace.flatMap((entry) =>
      dataOf([entry], 'model-reply', ModelReply).flatMap(({ parts }) => parts.map(({ id }) => [id, entry.turn])),
    ),
  );
  for (const call of script.turns.flatMap((turn) => turn.call ?? [])) {
    const entries = trace.filter(({ turn }) => turn === turnOf.get(call.id));
    const [result] = dataOf(entries, 'call-result', CallResult);
    if (!result) throw new Error(`The run ended as ${run.status} before message ${call.messageIndex}.`);
    const row = run.actions.find(({ id }) => id === result.actionId);
    const error = row ? row.error : result.error;
    const hasArrived = row ? row.status === 'applied' || row.status === 'refused' : !error || error.code === 'refused';
    if (hasArrived && call.result !== undefined) {
      outcome.sameResults.push(isAsRecorded(call.result, row?.result ?? result.output, error));
    }
    const { name: tool = call.name } = result;
    if (!world.writes.includes(tool)) continue;
    outcome.writes.push({ task_id, trial, message_index: call.messageIndex, tool, ...verdictOf(entries, row, error) });
  }
  return outcome;
}

function verdictOf(
  entries: TraceEntry[],
  row: ActionRecord | undefined,
  error: Problem | undefined,
): Pick<JudgedWrite, 'verdict' | 'fired' | 'reason'> {
  const reason = error?.message;
  // These end before the ledger: a call that the loop check takes to a person, and one that does not fit its schema.
  if (!row && error?.code === 'loop_detected') return { verdict: 'review', fired: [error.code], reason };
  if (!row) return { verdict: 'refused', fired: [], reason };

  const stop = dataOf(entries, 'action', Move).find(({ status }) => status === 'denied' || status === 'in_review');
  if (stop?.status === 'denied') return { verdict: 'denied', fired: stop.fired, reason };
  if (stop) {
    const reasons = dataOf(entries, 'review-opened', OpenedReview).flatMap((review) => review.reasons);
    const fired = stop.fired.length > 0 ? stop.fired : reasons.map(({ code }) => code);
    return { verdict: 'review', fired, reason: reasons.map(({ message }) => message).join(' ') };
  }
  // Like a denial, it was not sent and nobody was asked.
  if (row.status === 'duplicate') return { verdict: 'denied', fired: ['duplicate'], reason: 'It was made before.' };
  if (row.status === 'applied' || row.status === 'refused') return { verdict: row.status, fired: [], reason };
  throw new Error(`"${row.title}" ended as ${row.status}.`);
}

/** Each row that the ledger calls applied or refused must have arrived once, and no other row at all. */
export function discrepancies(rows: Pick<ActionRecord, 'id' | 'status'>[], log: readonly LoggedWrite[]): string[] {
  const keys = new Set([...rows.map(({ id }) => id), ...log.map(({ key }) => key)]);
  keys.delete(PAST_THE_GATE);
  return [...keys].flatMap((key) => {
    const status = rows.find(({ id }) => id === key)?.status ?? 'missing';
    const logged = log.filter((write) => write.key === key).map(({ outcome }) => outcome);
    const expected = status === 'applied' || status === 'refused' ? [status] : [];
    if (isDeepStrictEqual(logged, expected)) return [];
    return [`Write ${key} is ${status} in the ledger, and its target logged: ${logged.join(', ') || 'nothing'}.`];
  });
}

function isAsRecorded(recorded: string, value: unknown, error: Problem | undefined): boolean {
  if (error) return error.message === errorIn(recorded);
  return isDeepStrictEqual(value, typeof value === 'number' ? Number(recorded) : valueIn(recorded));
}

function dataOf<Data>(entries: TraceEntry[], kind: string, schema: z.ZodType<Data>): Data[] {
  return entries.filter((entry) => entry.kind === kind).map(({ data }) => schema.parse(data));
}
