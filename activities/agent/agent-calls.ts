// A call of an agent that is among another's tools. It works in a branch, under its own allow-list and the run's actor.
import { siteAt, through } from '../../runtime/invoke/invoke.ts';
import { askedWrites, summaryOf } from '../../runtime/runs/asked-writes.ts';
import { readWithin } from '../../runtime/store/runs/journal.ts';
import type { RunWrites } from '../../src/api/writes.ts';
import type { CallableAgent } from '../../src/define/agent.ts';
import { type Failure, failure } from '../../src/errors/errors.ts';
import { limits } from '../../src/limits.ts';
import { branchName, callPart, isWithin, itemOf } from '../../src/record/branches.ts';
import { carriedBy, type Ending, type Entry, ofKind, type Place, placeKey } from '../../src/record/entries.ts';
import { type Message, message } from '../../src/record/message.ts';
import { originalOf } from '../../src/values/carried.ts';
import { type Json, toJson } from '../../src/values/json.ts';
import { type Branch, joinBranches, openBranches } from '../flow/branches.ts';
import { tokensOfBranch } from '../flow/budget.ts';
import { type Move, type Strand, unreadMessages } from '../flow/strand.ts';
import { whyOvertaken } from './later-writes.ts';
import type { Turn } from './transcript.ts';

export interface AgentCall {
  place: Place;
  agent: CallableAgent;
  input: Json;
}

export function hasCalledAgent(strand: Strand, place: Place): boolean {
  return strand.here('agent-called').some((called) => placeKey(called) === placeKey(place));
}

/** Sets the agents to work. Undefined if none is, because a write before them went wrong or the user has written. */
export async function askAgents(turn: Turn, calls: AgentCall[]): Promise<Move | undefined> {
  const { strand } = turn;
  const peers = calls.map(({ agent }) => agent.name);
  const branches: Branch[] = [];
  for (const call of calls) {
    const { place, input, agent } = call;
    const { name } = agent;
    const error = whyOvertaken(turn, place, peers) ?? whyOutOfDate(turn);
    if (error) {
      strand.record(place, 'call-result', { name, input, durationMs: 0, ok: false, error });
      continue;
    }
    const branch = branchName(place.strand, place.visit, callPart(place, name));
    branches.push({ name: branch, message: await messageOf(turn, call) });
    strand.record(place, 'agent-called', { name, input, branch });
  }
  return branches.length > 0 ? openBranches(strand, branches, limits.agentsAtOnce) : undefined;
}

/** The called agent would read the message too, but without the conversation that says what it means. */
function whyOutOfDate({ strand, transcript }: Turn): Failure | undefined {
  if (unreadMessages(strand, transcript.entries).length === 0) return undefined;
  const advice = 'Read their message, and make the call again if they still want it.';
  return failure('message_unread', `It was not run, since the user has written. ${advice}`);
}

async function messageOf({ strand, agent: caller }: Turn, { place, agent, input }: AgentCall): Promise<Message> {
  const from = strand.opening.data.message.to;
  const sent = agent.spec.asTool.isWrapped ? ((input as { request?: Json }).request ?? null) : input;
  const arrived = await through(
    () => ({ ...siteAt({ ...place, agent: caller.name }), kind: 'message', to: agent.name }),
    () => sent,
  );
  return message({ from, to: `${from}.${agent.name}`, kind: 'call', payload: toJson(arrived, 'Its message') });
}

/** Gives their calls a result once all the agents that are at work have ended. Until then, what to do about them. */
export async function awaitAgents(
  { strand, transcript, agent }: Turn,
  reply: Entry<'model-reply'>,
): Promise<Move | undefined> {
  const open = strand
    .here('agent-called')
    .filter(({ turn, call }) => turn === reply.turn && !transcript.resultOf(reply, call));
  if (open.length === 0) return undefined;
  const ended = await joinBranches(strand, limits.agentsAtOnce);
  if ('do' in ended) return ended;

  for (const called of open) {
    const { branch } = called.data;
    const ending = ended.get(branch) as Ending;
    const [spentTokens, writes] = [await tokensOfBranch(strand, branch), await writesOfBranch(strand, branch)];
    const edited = (await wasEditedIn(strand, branch)) || undefined;
    const outcome = await answerOf(called, agent.name, ending);
    strand.record(called, 'call-result', { ...called.data, durationMs: 0, spentTokens, writes, edited, ...outcome });
  }
  return undefined;
}

async function answerOf(
  called: Entry<'agent-called'>,
  caller: string,
  ending: Ending,
): Promise<{ ok: true; output: Json } | { ok: false; error: Failure }> {
  if (ending.status !== 'completed') return { ok: false, error: ending.error };
  // A model is shown values as they were written, so that it hands on nothing that a schema has converted already.
  const sent = originalOf(carriedBy(ending));
  const arrived = await through(
    () => ({ ...siteAt({ ...called, agent: caller }), kind: 'sub_agent', name: called.data.name }),
    () => sent,
  );
  return { ok: true, output: arrived as Json };
}

/** Undefined if it asked for none. */
async function writesOfBranch({ runtime, run }: Strand, branch: string): Promise<Partial<RunWrites> | undefined> {
  const asked = (await askedWrites(runtime, run, undefined, itemOf(branch)?.name)).filter(({ strand }) =>
    isWithin(strand, branch),
  );
  const writes: Partial<RunWrites> = {};
  for (const write of asked) (writes[write.outcome] ??= []).push(await summaryOf(runtime, run, write));
  return asked.length > 0 ? writes : undefined;
}

async function wasEditedIn({ runtime, run }: Strand, branch: string): Promise<boolean> {
  return ofKind(await readWithin(runtime.db, run.id, branch, ['review-closed']), 'review-closed').some(({ data }) =>
    ['edit', 'resolve'].includes(data.decision?.decision ?? ''),
  );
}
