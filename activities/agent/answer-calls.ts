// Gives each call of a model's reply its one result.
import { viewerOf, visibleOutcome } from '../../policies/visibility/views.ts';
import { batchAt } from '../../runtime/store/writes/ledger.ts';
import { failure } from '../../src/errors/errors.ts';
import { earliest, type Pause } from '../../src/protocol/pause.ts';
import { type ActionRow, wasInterrupted } from '../../src/record/action-row.ts';
import { type CallResult, type Entry, ofKind, type ToolCall } from '../../src/record/entries.ts';
import { asText, fingerprint, type Json } from '../../src/values/json.ts';
import type { Move, Strand } from '../flow/strand.ts';
import { draftOf, gateWrites, haltFor, isRepeatable } from '../flow/writes.ts';
import { askAgents, awaitAgents, hasCalledAgent } from './agent-calls.ts';
import { unlessOvertaken } from './later-writes.ts';
import { answered, declined, type Intent, readCall } from './read-call.ts';
import { clearRead, runRead } from './reads.ts';
import {
  callsOf,
  identityOf,
  isLoop,
  isStuck,
  loopOf,
  repeatsResult,
  repeatsWrite,
  type Turn,
  toldOfLoop,
} from './transcript.ts';

type Reply = Entry<'model-reply'>;

/**
 * Works towards exactly one result for every call of a reply. Reads run side by side. Writes are gated together and
 * run in order, so one that waits holds up those behind it. Agents may write, so their calls keep their place in that
 * order, and run side by side where no write stands between them. `isNew`: the reply can have no ledger rows yet.
 */
export async function answerCalls(turn: Turn, reply: Reply, { isNew }: { isNew: boolean }): Promise<Move | undefined> {
  const { strand, transcript } = turn;
  const placeOf = (call: number) => strand.place(reply.turn, call);
  const record = (call: number, result: CallResult): void => strand.record(placeOf(call), 'call-result', result);
  const stored = isNew ? [] : await batchAt(strand.runtime.db, strand.run.id, reply);
  const isOpen = (call: number): boolean => !transcript.resultOf(reply, call);
  const hasBegun = (call: number): boolean =>
    stored.some((row) => row.call === call) || hasCalledAgent(strand, placeOf(call));
  const intents = await readCalls(turn, reply, (call) => isOpen(call) && !hasBegun(call));

  const pauses: Pause[] = [];
  const inLine: Pause[] = [];
  const reads: (() => Promise<void>)[] = [];
  for (const [call, intent] of intents) {
    if (intent.is === 'answered') record(call, intent.result);
    else if (intent.is === 'read') {
      const cleared = await clearRead(turn, placeOf(call), intent);
      if ('do' in cleared) pauses.push(cleared);
      else if ('result' in cleared) record(call, cleared.result);
      else {
        const read = { tool: intent.tool, input: cleared.input, place: placeOf(call), agent: turn.agent.name };
        reads.push(async () => {
          const result = await runRead(strand, read);
          if ('do' in result) inLine.push(result);
          else record(call, result);
        });
      }
    }
  }
  await Promise.all(reads.map((read) => read()));
  // A throttle must not let a turn's writes overtake its reads.
  if (inLine.length > 0) return earliest([...inLine, ...pauses]);

  function orSooner(move: Move): Move {
    if (move.do !== 'pause') return move;
    const sooner = earliest([move, ...pauses]);
    // Only the strand above can end these two waits, so it has to know of them.
    return move.waitingFor === 'budget' || move.waitingFor === 'lane' ? { ...move, until: sooner.until } : sooner;
  }
  const working = await awaitAgents(turn, reply);
  if (working) return orSooner(working);

  const inOrder = [...intents].filter(([, { is }]) => is === 'write' || is === 'agent');
  const drafts = takeWhile(inOrder, 'write').map(([call, { write }]) => draftOf(strand, placeOf(call), write));
  for (const gated of await gateWrites(strand, stored, drafts)) {
    const row = await unlessOvertaken(turn, gated);
    const halt = haltFor([row], strand.now);
    if (halt) return orSooner(halt);
    if (isOpen(row.call)) record(row.call, resultOfWrite(strand, row));
  }
  const asked = takeWhile(inOrder, 'agent').map(([call, intent]) => ({ ...intent, place: placeOf(call) }));
  if (asked.length > 0) return askAgents(turn, asked);
  return pauses.length > 0 ? earliest(pauses) : undefined;
}

/** Removes the leading calls of one kind, and returns them. */
function takeWhile<Kind extends Intent['is']>(
  calls: [number, Intent][],
  kind: Kind,
): [number, Extract<Intent, { is: Kind }>][] {
  const end = calls.findIndex(([, { is }]) => is !== kind);
  return calls.splice(0, end < 0 ? calls.length : end) as [number, Extract<Intent, { is: Kind }>][];
}

async function readCalls(turn: Turn, reply: Reply, isWanted: (call: number) => boolean): Promise<Map<number, Intent>> {
  const calls = callsOf(reply);
  const { problem } = reply.data;
  const intents = new Map<number, Intent>();
  for (const [index, call] of calls.entries()) {
    if (!isWanted(index)) continue;
    const isAlone = calls.length === 1;
    intents.set(
      index,
      problem ? declined(call.name, call.arguments, problem) : await readCall(turn, call, { isAlone }),
    );
  }

  const escalates = [...intents.values()].some((intent) => intent.is === 'answered' && intent.result.doubt);
  const writes = new Map<string, ToolCall>();
  for (const [index, intent] of intents) {
    if (intent.is === 'answered' && !intent.result.proposed) continue;
    const call = calls[index] as ToolCall;
    const input =
      intent.is === 'answered' ? intent.result.input : intent.is === 'write' ? intent.write.input : intent.input;
    const identity = identityOf(call.name, input);
    const same = writes.get(identity);
    if (escalates) {
      intents.set(index, declined(call.name, input, failure('not_run', 'It was not run, since you also escalated.')));
    } else if (intent.is === 'write' && repeatsWrite(turn.transcript, identity)) {
      const doubt = loopOf(turn.agent.name, call.name);
      intents.set(index, declined(call.name, input, doubt, { doubt }));
    } else if (intent.is !== 'write' && repeatsResult(turn.transcript, identity)) {
      intents.set(index, declined(call.name, input, toldOfLoop()));
    } else if (same) {
      const note = `It is the same as the call ${same.id}, and is made at most once. See the result of that call.`;
      intents.set(index, answered(call.name, input, { status: 'merged', note }, { merged: true }));
    } else if (intent.is === 'agent' || (intent.is === 'write' && !isRepeatable(turn.strand, call.name)))
      writes.set(identity, call);
  }
  escalateIfStuckAgain(turn, reply, intents);
  return intents;
}

/** An agent that is stuck for the second time has had its turn without tools. */
function escalateIfStuckAgain({ agent, transcript }: Turn, reply: Reply, intents: Map<number, Intent>): void {
  const results = callsOf(reply).map((_, call) => {
    const intent = intents.get(call);
    return intent?.is === 'answered' ? intent.result : undefined;
  });
  const [first] = results;
  if (!first || !results.every(isLoop)) return;
  if (!ofKind(transcript.stretch, 'model-reply').some((earlier) => isStuck(transcript, earlier))) return;
  const doubt = loopOf(agent.name, first.name);
  intents.set(0, declined(first.name, first.input, doubt, { doubt }));
}

/** What the model is told of a write. Only the ledger's word counts. */
export function resultOfWrite({ entries, runtime, run }: Strand, row: ActionRow): CallResult {
  const { id: actionId, name, status } = row;
  const { result, error } = visibleOutcome(runtime.policy, viewerOf(run), row);
  const moves = ofKind(entries, 'action').flatMap(({ data }) => (data.id === actionId ? [data] : []));
  const input = moves[0]?.input ?? row.input;
  const isEdited = fingerprint(input) !== fingerprint(row.input);
  const facts = { name, input, actionId, durationMs: moves.findLast((move) => move.durationMs)?.durationMs ?? 0 };
  if (!['applied', 'duplicate', 'undone', 'undo_failed'].includes(status)) {
    const cause = error ?? failure('not_run', '');
    const edit = isEdited ? ` A reviewer had changed its input to ${asText(row.input)}.` : '';
    const advice = wasInterrupted(row)
      ? `${edit} Read their message, and make the call again if they still want it.`
      : '';
    const told = `It was ${status}, and nothing was written. ${cause.message}${advice}`;
    return { ...facts, ok: false, error: { ...cause, message: told } };
  }
  const output: Record<string, Json> = { status, result };
  if (status === 'duplicate')
    output.note = 'This had been done before, and was not done again. The result is the first one.';
  if (isEdited) Object.assign(output, { note: 'A reviewer changed the input.', input: row.input });
  return { ...facts, ok: true, output };
}
