// A call of an agent that is among another's tools. It works in a branch, under its own allow-list and the run's actor.
import { askedWrites, summaryOf } from '../../runtime/runs/asked-writes.ts';
import type { RunWrites } from '../../src/api/writes.ts';
import type { CallableAgent } from '../../src/define/agent.ts';
import { limits } from '../../src/limits.ts';
import { branchName, callPart, isWithin } from '../../src/record/branches.ts';
import { carriedBy, type Ending, type Entry, type Place, placeKey } from '../../src/record/entries.ts';
import { message } from '../../src/record/message.ts';
import { originalOf } from '../../src/values/carried.ts';
import type { Json } from '../../src/values/json.ts';
import { type Branch, joinBranches, openBranches } from '../flow/branches.ts';
import { tokensOfBranch } from '../flow/budget.ts';
import type { Move, Strand } from '../flow/strand.ts';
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

/** Sets the agents to work. Undefined if none is, because a write before them went wrong. */
export async function askAgents(turn: Turn, calls: AgentCall[]): Promise<Move | undefined> {
  const { strand } = turn;
  const from = strand.opening.data.message.to;
  const peers = calls.map(({ agent }) => agent.name);
  const branches = calls.flatMap(({ place, agent: { name, spec }, input }): Branch[] => {
    const error = whyOvertaken(turn, place, peers);
    if (error) {
      strand.record(place, 'call-result', { name, input, durationMs: 0, ok: false, error });
      return [];
    }
    const branch = branchName(place.strand, place.visit, callPart(place, name));
    strand.record(place, 'agent-called', { name, input, branch });
    const payload = spec.asTool.isWrapped ? ((input as { request?: Json }).request ?? null) : input;
    return [{ name: branch, message: message({ from, to: `${from}.${name}`, kind: 'call', payload }) }];
  });
  return branches.length > 0 ? openBranches(strand, branches, limits.agentsAtOnce) : undefined;
}

/** Gives their calls a result once all the agents that are at work have ended. Until then, what to do about them. */
export async function awaitAgents(
  { strand, transcript }: Turn,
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
    // A model is shown values as they were written, so that it hands on nothing that a schema has converted already.
    const outcome =
      ending.status === 'completed'
        ? { ok: true as const, output: originalOf(carriedBy(ending)) }
        : { ok: false as const, error: ending.error };
    strand.record(called, 'call-result', { ...called.data, durationMs: 0, spentTokens, writes, ...outcome });
  }
  return undefined;
}

/** Undefined if it asked for none. */
async function writesOfBranch({ runtime, run }: Strand, branch: string): Promise<Partial<RunWrites> | undefined> {
  const asked = (await askedWrites(runtime, run)).filter(({ strand }) => isWithin(strand, branch));
  const writes: Partial<RunWrites> = {};
  for (const write of asked) (writes[write.outcome] ??= []).push(await summaryOf(runtime, run, write));
  return asked.length > 0 ? writes : undefined;
}
