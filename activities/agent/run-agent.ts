// The agent loop: ask the model, answer its calls, and again until it ends or has to wait.
import { type Agent, schemasWrittenBy } from '../../src/define/agent.ts';
import { failure } from '../../src/errors/errors.ts';
import { FOR_LANE } from '../../src/protocol/pause.ts';
import { type Entry, ofKind } from '../../src/record/entries.ts';
import { itemPlacesIn, withoutOtherItems } from '../../src/record/items.ts';
import { message } from '../../src/record/message.ts';
import { after, formatDuration } from '../../src/time/duration.ts';
import { asShownFor } from '../../src/values/carried.ts';
import type { Json } from '../../src/values/json.ts';
import { outOfBudget, spentRunBudget } from '../flow/budget.ts';
import { ask, end, type Move, markRead, outputOf, runInputOf, type Strand, unreadMessages } from '../flow/strand.ts';
import { checkReply } from '../flow/verification.ts';
import { textOf } from '../model/read-reply.ts';
import { answerCalls } from './answer-calls.ts';
import { askModel } from './ask-model.ts';
import { agentForRun } from './for-run.ts';
import { callsOf, planOf, spentBudget, Transcript, type Turn } from './transcript.ts';

/** The agent loop. Each pass reads the transcript and takes the one step that it calls for, so it resumes anywhere. */
export async function runAgent(strand: Strand, defined: Agent, input: Json): Promise<Move> {
  const agent = await agentForRun(strand, defined);
  if ('do' in agent) return agent;
  const inherited = strand.here('model-reply').at(-1);
  const whole = await asShownFor(schemasWrittenBy(agent), runInputOf(strand));
  const runInput = withoutOtherItems(whole, itemPlacesIn(strand.entries));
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
    if (!strand.hasLane) return FOR_LANE;
    const spentByRun = await spentRunBudget(strand);
    if (spentByRun) return outOfBudget(strand, spentByRun);
    const spent = spentBudget(transcript, agent.name, agent.spec);
    const move = spent ? ask(spent) : await askModel(turn);
    if (move) return move;
  }
}

/** The reply that a verifier has just let through, unless a person has spoken since. */
function passedReply({ strand: { opening }, transcript }: Turn): Entry<'model-reply'> | undefined {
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
