// How a flow treats a `verifier()`: what it is shown, and what its verdict does.
//
// A reply in the middle of a conversation takes two more visits. The verifier gets it as a `question`, and its author is
// then resumed with the verdict in `replyVerdict`. So each stage is in the journal, and any worker can go on from it.
import { viewerOf, visibleOutcome } from '../../policies/visibility/views.ts';
import { type AskedWrite, askedWrites, summaryOf } from '../../runtime/runs/asked-writes.ts';
import { byOutcome } from '../../src/api/writes.ts';
import type { Agent } from '../../src/define/agent.ts';
import { isAgent } from '../../src/define/steps.ts';
import { verdictSchema } from '../../src/define/verifier.ts';
import { type Failure, failure } from '../../src/errors/errors.ts';
import { limits } from '../../src/limits.ts';
import { asOutput, type Entry, ofKind, type StepOutput, textWithFiles } from '../../src/record/entries.ts';
import { message, payloadOf } from '../../src/record/message.ts';
import type { Json } from '../../src/values/json.ts';
import { clip } from '../../src/values/text.ts';
import { abridge } from '../agent/abridge.ts';
import { end, type Move, resume, type Strand, unreadMessages } from './strand.ts';

/** The name of the step that verifies this agent. A branch of an `each` has none. */
export function verifierOf({ runtime, run, isMain }: Strand, author: Agent): string | undefined {
  const steps = isMain ? [...(runtime.catalog.flow(run)?.spec.steps ?? [])] : [];
  return steps.find(([, step]) => isAgent(step) && step.spec.verifies?.author === author.name)?.[0];
}

/** Hands a conversational agent's reply to its verifier. Undefined if it has none. */
export function checkReply(strand: Strand, author: Agent, text: string): Move | undefined {
  const to = verifierOf(strand, author);
  if (!to || text === '') return undefined;
  const from = strand.opening.data.message.to;
  return { do: 'go', opening: { message: message({ from, to, kind: 'question', payload: text }) } };
}

/** Whether the visit is only there for the check of a reply. A flow's limits and routes do not count those. */
export function isReplyCheck({ data }: Entry<'message'>): boolean {
  return data.message.kind === 'question' || data.replyVerdict !== undefined;
}

function visitsOfAuthor({ entries, runtime, run }: Strand, verifier: Agent): number[] {
  return ofKind(entries, 'message').flatMap(({ visit, data }) => {
    const step = runtime.catalog.step(run, data.message.to);
    return isAgent(step) && step.name === verifier.spec.verifies?.author ? [visit] : [];
  });
}

/** The visit in which the author made what is being checked, and the plan that it ended with. */
function workToCheck(strand: Strand, verifier: Agent): { visit: number; plan: StepOutput['plan'] } | undefined {
  const visits = visitsOfAuthor(strand, verifier);
  const latest = visits.at(-1);
  if (isReplyCheck(strand.opening)) return latest === undefined ? undefined : { visit: latest, plan: [] };
  const output = ofKind(strand.entries, 'output').findLast(({ visit }) => visits.includes(visit));
  return output && { visit: output.visit, plan: output.data.plan };
}

export async function verifierInput(strand: Strand, verifier: Agent, output: Json): Promise<Json> {
  const { runtime, run, opening } = strand;
  // Only a route can commit a plan. Without one, the plan would pass for something that is about to be done.
  const hasRoute = runtime.catalog.flow(run)?.spec.routes.has(opening.data.message.to);
  const plan = (hasRoute && workToCheck(strand, verifier)?.plan) || [];
  if (strand.hasUnsaved) await strand.save();
  const asked = (await askedWrites(runtime, run)).filter(({ isProposal }) => !isProposal || plan.length === 0);
  const shown = await Promise.all(asked.map((write) => shownWrite(strand, write)));
  const writes = byOutcome((outcome) => shown.filter((_, index) => asked[index]?.outcome === outcome));
  const conversation = conversationIn(strand.entries);
  const work = { output, plan: plan.map(({ action, input }) => ({ action, input })), writes };
  return conversation.some(({ from }) => from === 'colleague') ? { ...work, conversation } : work;
}

async function shownWrite({ runtime, run }: Strand, write: AskedWrite): Promise<Json> {
  const { action, title, error } = await summaryOf(runtime, run, write);
  const result = write.row && visibleOutcome(runtime.policy, viewerOf(run), write.row).result;
  return {
    ...{ action, title, input: abridge(write.input, limits.verifiedValueChars) },
    ...(result != null && { result: abridge(result, limits.verifiedValueChars) }),
    ...(error && { why: clip(error.message, limits.verifiedValueChars) }),
  };
}

/** The user's "yes" means nothing without the question before it. */
function conversationIn(entries: Entry[]): { from: string; text: Json }[] {
  const lines = entries.flatMap(({ kind, data }) => {
    if (kind === 'user-message') return [{ from: 'user', text: textWithFiles(data) as Json }];
    return kind === 'reply' ? [{ from: 'colleague', text: data.message.payload }] : [];
  });
  return lines.slice(-limits.verifiedLines);
}

/** Why a person has to take a verdict of `send_back` over. Their answer, or a reply that passes, starts the count again. */
export function cannotSendBack(strand: Strand, agent: Agent, output: Json): Failure | undefined {
  const { verifies } = agent.spec;
  const said = verifies && verdictSchema.parse(output);
  if (!verifies || said?.verdict !== 'send_back') return undefined;
  const start = strand.entries.findLastIndex(({ kind }) => kind === 'reviewer-note' || kind === 'reply');
  const sent = ofKind(strand.entries.slice(start + 1), 'message').filter(({ data }) => data.feedbackBy === agent.name);
  if (sent.length < verifies.sendBacks && workToCheck(strand, agent)) return undefined;
  return failure(
    'not_verified',
    clip(`"${agent.name}" does not pass the work of "${verifies.author}": ${said.reason}`, 2000),
  );
}

/** A pass hands on what the verifier was given, and the plan as its author made it. */
export function followVerdict(strand: Strand, verifier: Agent, stated: StepOutput): StepOutput | Move {
  const { verdict, reason } = verdictSchema.parse(stated.output);
  const work = workToCheck(strand, verifier);
  const isReply = isReplyCheck(strand.opening);
  if (verdict === 'pass' && !isReply && !(work && hasMissedMessages(strand, work.visit))) {
    const received = strand.opening.data.message;
    const { confidence, basis } = received;
    return { ...asOutput(payloadOf(received)), confidence, basis, plan: work?.plan ?? [] };
  }
  const feedback = verdict === 'pass' ? undefined : { text: reason, by: stated.resolvedBy ? undefined : verifier.name };
  const again = work && resume(strand, work.visit, feedback);
  if (again?.do !== 'go') return end('rejected', failure('not_verified', reason));
  return isReply ? { do: 'go', opening: { ...again.opening, replyVerdict: verdict } } : again;
}

/** The user has written since the author ended. The verifier has read that, but only the author can act on it. */
function hasMissedMessages(strand: Strand, visit: number): boolean {
  const untilThen = strand.entries.filter((entry) => entry.visit <= visit);
  return unreadMessages(strand, untilThen).length > 0;
}
