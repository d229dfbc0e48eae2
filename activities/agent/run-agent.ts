// The agent loop: ask the model, answer its calls, and again until it ends or has to wait.

import { viewerOf, visibleOutcome } from '../../policies/visibility/views.ts';
import { type ActionDraft, batchAt } from '../../runtime/store/writes/ledger.ts';
import { type Agent, schemasWrittenBy } from '../../src/define/agent.ts';
import { failure } from '../../src/errors/errors.ts';
import { earliest, type Pause } from '../../src/protocol/pause.ts';
import { type ActionRow, wasInterrupted } from '../../src/record/action-row.ts';
import { type CallResult, type Entry, ofKind, type ToolCall } from '../../src/record/entries.ts';
import { message } from '../../src/record/message.ts';
import { after, formatDuration } from '../../src/time/duration.ts';
import { asShownFor } from '../../src/values/carried.ts';
import { asText, fingerprint, type Json } from '../../src/values/json.ts';
import {
  ask,
  end,
  type Halt,
  type Move,
  markRead,
  outputOf,
  runInputOf,
  type Strand,
  unreadMessages,
} from '../flow/strand.ts';
import { checkReply } from '../flow/verification.ts';
import { draftOf, gateWrites, haltFor, isRepeatable } from '../flow/writes.ts';
import { textOf } from '../model/read-reply.ts';
import { askModel } from './ask-model.ts';
import { unlessOvertaken } from './later-writes.ts';
import { answered, declined, type Intent, readCall } from './read-call.ts';
import { clearRead, runRead } from './reads.ts';
import {
  callsOf,
  identityOf,
  isLoop,
  isStuck,
  loopOf,
  planOf,
  repeatsResult,
  repeatsWrite,
  spentBudget,
  Transcript,
  type Turn,
  toldOfLoop,
} from './transcript.ts';

/** The agent loop. Each pass reads the transcript and takes the one step that it calls for, so it resumes anywhere. */
export async function runAgent(strand: Strand, agent: Agent, input: Json): Promise<Move> {
  const inherited = strand.here('model-reply').at(-1);
  const runInput = await asShownFor(schemasWrittenBy(agent), runInputOf(strand));
  for (;;) {
    const transcript = new Transcript(strand);
    const turn = { strand, agent, input, runInput, transcript };
    const reply = transcript.lastReply;
    if (reply && callsOf(reply).some((_, call) => !transcript.resultOf(reply, call))) {
      const halt = await answerCalls(turn, reply, { isNew: reply !== inherited });
      if (halt) return halt;
      continue;
    }

    const results = ofKind(transcript.stretch, 'call-result').flatMap((result) =>
      result.turn === reply?.turn ? [result.data] : [],
    );
    const doubt = results.find((result) => result.doubt)?.doubt;
    if (doubt) return ask(doubt);
    // Before it ends or waits: the user may have just taken the request back.
    const unread = unreadMessages(strand, transcript.entries);
    if (unread.length > 0) {
      markRead(strand, unread);
      continue;
    }
    const passed = passedReply(turn);
    if (passed) return awaitUser(turn, { turn: 0, text: textOf(passed.data.parts) });
    const finished = results.find((result) => result.finished)?.finished;
    if (finished) return outputOf(finished.output, { ...finished, plan: planOf(strand) });
    if (reply && transcript.stretch.includes(reply) && callsOf(reply).length === 0 && !reply.data.problem) {
      const text = textOf(reply.data.parts);
      if (agent.spec.conversational) return awaitUser(turn, { turn: reply.turn, text });
      return outputOf(text, { plan: planOf(strand), streamed: agent.spec.stream || undefined });
    }

    if (strand.draining?.aborted) return { do: 'again' };
    const spent = spentBudget(transcript, agent.name, agent.spec);
    const move = spent ? ask(spent) : await askModel(turn);
    if (move) return move;
  }
}

/** The reply that a verifier has just let through, unless a person has spoken since. */
function passedReply({ strand: { opening }, transcript }: Turn): Reply | undefined {
  const isDue = opening.data.replyVerdict === 'pass' && transcript.stretch[0] === opening;
  return isDue ? ofKind(transcript.entries, 'model-reply').at(-1) : undefined;
}

/** `turn` is 0 for a reply that was made in an earlier visit, and has passed its verifier. */
function awaitUser({ strand, agent }: Turn, reply: { turn: number; text: string }): Move {
  const { limits, outputSchema } = agent.spec;
  const payload = reply.text;
  const sent = strand.here('reply').find(({ turn }) => turn === reply.turn);
  const check = !sent && reply.turn > 0 && checkReply(strand, agent, payload);
  if (check) return check;
  const until = sent ? new Date(sent.data.waitsUntil) : after(strand.now, limits.idleMs);
  if (!sent) {
    const question = message({
      from: strand.opening.data.message.to,
      to: strand.run.actor.id,
      kind: 'question',
      payload,
    });
    strand.record(strand.place(reply.turn), 'reply', { message: question, waitsUntil: until.toISOString() });
  }
  if (strand.now < until) return { do: 'pause', waitingFor: 'message', until };
  // Its plan is dropped: the last reply may have asked the user to confirm it.
  if (!outputSchema) return outputOf(payload);
  const silence = `The user did not answer within ${formatDuration(limits.idleMs)}.`;
  return end('cancelled', failure('limit_reached', silence, "Start a new run, or raise the agent's limits.idle."));
}

type Reply = Entry<'model-reply'>;

/**
 * Works towards exactly one result for every call of a reply. Reads run side by side. Writes are gated together and
 * run in order, so one that waits holds up those behind it. `isNew`: the reply can have no ledger rows yet.
 */
export async function answerCalls(turn: Turn, reply: Reply, { isNew }: { isNew: boolean }): Promise<Halt | undefined> {
  const { strand, transcript } = turn;
  const placeOf = (call: number) => strand.place(reply.turn, call);
  const record = (call: number, result: CallResult): void => strand.record(placeOf(call), 'call-result', result);
  const stored = isNew ? [] : await batchAt(strand.runtime.db, strand.run.id, reply);
  const isOpen = (call: number): boolean => !transcript.resultOf(reply, call);
  const intents = await readCalls(turn, reply, (call) => isOpen(call) && !stored.some((row) => row.call === call));

  const pauses: Pause[] = [];
  const inLine: Pause[] = [];
  const drafts: ActionDraft[] = [];
  const reads: (() => Promise<void>)[] = [];
  for (const [call, intent] of intents) {
    if (intent.is === 'answered') record(call, intent.result);
    else if (intent.is === 'write') drafts.push(draftOf(strand, placeOf(call), intent.write));
    else {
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

  for (const gated of await gateWrites(strand, stored, drafts)) {
    const row = await unlessOvertaken(turn, gated);
    const halt = haltFor([row], strand.now);
    if (halt) return halt.do === 'pause' ? earliest([halt, ...pauses]) : halt;
    if (isOpen(row.call)) record(row.call, resultOfWrite(strand, row));
  }
  return pauses.length > 0 ? earliest(pauses) : undefined;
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
      intent.is === 'read' ? intent.input : intent.is === 'write' ? intent.write.input : intent.result.input;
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
    } else if (intent.is === 'write' && !isRepeatable(turn.strand, call.name)) writes.set(identity, call);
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
function resultOfWrite({ entries, runtime, run }: Strand, row: ActionRow): CallResult {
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
