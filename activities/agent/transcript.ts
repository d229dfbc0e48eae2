// An agent's part of the journal, and what follows from it: its budgets, its model, and whether it is in a loop.

import type { Agent, AgentSpec } from '../../src/define/agent.ts';
import { type Failure, failure } from '../../src/errors/errors.ts';
import { limits } from '../../src/limits.ts';
import {
  type CallResult,
  type Entry,
  type ModelFailure,
  ofKind,
  type ProposedWrite,
  startsStretch,
  type ToolCall,
} from '../../src/record/entries.ts';
import { formatDuration } from '../../src/time/duration.ts';
import { fingerprint, type Json } from '../../src/values/json.ts';
import { clip } from '../../src/values/text.ts';
import type { Strand } from '../flow/strand.ts';
import { distinctWrites } from '../flow/writes.ts';

type Reply = Entry<'model-reply'>;

/** An agent's own part of the journal, as it stands. All of the agent loop's state is derived from it. */
export class Transcript {
  /** Of this visit, and those that it resumes or remembers, without the turns that a retry has forgotten. */
  readonly entries: Entry[];
  /** Those since the agent was given its present message. */
  readonly task: Entry[];
  /** Since the visit began or a person last spoke. Budgets count over it. */
  readonly stretch: Entry[];
  readonly #visit: number;
  readonly nextTurn: number;
  readonly #results = new Map<string, Entry<'call-result'>>();

  constructor(strand: Strand) {
    const openings = new Map(ofKind(strand.entries, 'message').map((opening) => [opening.visit, opening]));
    const visits = new Set<number>();
    for (
      let at: Entry<'message'> | undefined = strand.opening;
      at;
      at = openings.get(at.data.resumes ?? at.data.remembers ?? 0)
    )
      visits.add(at.visit);
    this.#visit = strand.opening.visit;
    const own = strand.entries.filter(({ visit }) => visits.has(visit));
    const retries = ofKind(own, 'step-retried');
    this.entries = own.filter((entry) => !retries.some((retry) => forgets(retry, entry)));
    const last = own.findLast(({ kind }) => kind === 'model-reply');
    this.nextTurn = (last?.visit === this.#visit ? last.turn : 0) + 1;
    this.task = this.entries.slice(
      this.entries.findLastIndex((entry) => entry.kind === 'message' && !entry.data.resumes),
    );
    this.stretch = this.entries.slice(this.entries.findLastIndex(startsStretch));
    for (const result of ofKind(this.entries, 'call-result')) this.#results.set(keyOf(result, result.call), result);
  }

  /** Of this visit. */
  get lastReply(): Reply | undefined {
    const reply = ofKind(this.entries, 'model-reply').at(-1);
    return reply?.visit === this.#visit ? reply : undefined;
  }

  resultOf(reply: Reply, call: number): Entry<'call-result'> | undefined {
    return this.#results.get(keyOf(reply, call));
  }

  /** Whether the model has to be asked again for what it got wrong in this reply. */
  isUnusable(reply: Reply): boolean {
    const isMalformed = (call: number): boolean => {
      const result = this.resultOf(reply, call)?.data;
      // Corrections have a limit of their own.
      if (result?.doubted) return false;
      return result?.ok === false && (result.error.code === 'model_output_invalid' || result.name === 'finish');
    };
    return reply.data.problem !== undefined || callsOf(reply).some((_, call) => isMalformed(call));
  }
}

function forgets({ visit, data: { forgets: turns } }: Entry<'step-retried'>, entry: Entry): boolean {
  return turns !== undefined && entry.visit === visit && entry.turn >= turns[0] && entry.turn <= turns[1];
}

export function callsOf({ data }: Reply): ToolCall[] {
  return data.parts.filter((part) => part.type === 'tool-call');
}

/** The calls that the agent's plan is made of: those of this visit, since it last discarded one. */
export function plannedCalls({ entries, opening }: Strand): CallResult[] {
  // The check of a reply breaks the visit in two, and leaves the plan as it is.
  const openings = new Map(ofKind(entries, 'message').map(({ visit, data }) => [visit, data]));
  let first = opening.visit;
  for (let at = openings.get(first); at?.replyVerdict && at.resumes; at = openings.get(first)) first = at.resumes;
  const results = ofKind(entries, 'call-result').flatMap(({ visit, data }) => (visit >= first ? [data] : []));
  const kept = results.slice(results.findLastIndex(({ name, ok }) => ok && name === 'discardPlan') + 1);
  return kept.filter(({ proposed }) => proposed);
}

export function planOf(strand: Strand): ProposedWrite[] {
  const writes = plannedCalls(strand).flatMap(({ proposed }) => proposed ?? []);
  return distinctWrites(strand, writes);
}

function keyOf({ visit, turn }: Reply | Entry<'call-result'>, call: number): string {
  return `${visit}/${turn}/${call}`;
}

/** All that one pass of the agent loop works with. */
export interface Turn {
  strand: Strand;
  agent: Agent;
  /** Its message and the run's input, as its model is shown them. */
  input: Json;
  runInput: Json;
  transcript: Transcript;
}

// Whether an agent may take another turn, and with which model. Pure functions of its transcript.

export function spentBudget(
  { stretch }: Transcript,
  name: string,
  { limits: allowed }: AgentSpec,
): Failure | undefined {
  const replies = ofKind(stretch, 'model-reply');
  const ofCalled = ofKind(stretch, 'call-result').map(({ data }) => data.spentTokens ?? 0);
  const tokens = sum([...replies.map(({ data }) => data.tokens.input + data.tokens.output), ...ofCalled]);
  // The reads of one turn run side by side.
  const readMs = new Map<number, number>();
  for (const { turn, data } of ofKind(stretch, 'call-result'))
    readMs.set(turn, Math.max(readMs.get(turn) ?? 0, data.durationMs));
  const modelMs = [...replies, ...ofKind(sinceRetry(stretch), 'model-failure')].map(({ data }) => data.durationMs);

  const spent = (what: string): Failure => failure('limit_reached', `"${name}" has reached its limit of ${what}.`);
  if (replies.length >= allowed.turns) return spent(`${allowed.turns} turns`);
  if (tokens >= allowed.tokens) return spent(`${allowed.tokens} tokens`);
  if (sum([...modelMs, ...readMs.values()]) >= allowed.timeMs)
    return spent(`${formatDuration(allowed.timeMs)} of working time`);
  return undefined;
}

/**
 * Why code cannot take this turn: the user has just written, and it would go on as if they had not. What an earlier
 * step has read is no news, since that step's message follows from it.
 */
export function newsForAModel(strand: Strand, { task, stretch: [start] }: Transcript): Failure | undefined {
  if (start?.kind !== 'messages-read') return undefined;
  const readBefore = ofKind(strand.entries, 'messages-read').filter((read) => !task.includes(read));
  const through = Math.max(
    ofKind(strand.entries, 'message')[0]?.data.heard ?? 0,
    ...readBefore.map(({ data }) => data.through),
  );
  const news = ofKind(strand.entries, 'user-message').filter(({ data }) => data.number > through);
  if (news.length === 0) return undefined;
  const texts = clip(news.map(({ data }) => JSON.stringify(data.text)).join(' '), 1500);
  const fix = 'Resolve or reject, or answer to let it go on as if nothing had been said.';
  return failure('message_unread', `Code cannot read what the user sent: ${texts}`, fix);
}

export interface ModelStanding {
  /** Into the agent's models. Each stretch, and each retry of the step, starts with the first again. */
  index: number;
  /** Failed requests since its last reply. */
  failures: Entry<'model-failure'>[];
  /** Why this model has had its last chance. */
  exhausted?: Failure;
}

export function modelStanding(transcript: Transcript, spec: AgentSpec): ModelStanding {
  const {
    models,
    settings,
    limits: { attempts },
  } = spec;
  const current = sinceRetry(transcript.stretch);
  const index = Math.min(ofKind(current, 'model-switch').length, models.length - 1);
  const own = since(current, ({ kind }) => kind === 'model-switch');
  const failures = ofKind(
    since(own, ({ kind }) => kind === 'model-reply'),
    'model-failure',
  );
  const last = failures.at(-1)?.data;
  const counted = failures.filter(({ data }) => isAttempt(data));
  if (last && (last.handling === 'give-up' || counted.length >= attempts))
    return { index, failures, exhausted: last.error };

  const unusable = ofKind(
    since(own, (entry) => entry.kind === 'model-reply' && !transcript.isUnusable(entry)),
    'model-reply',
  );
  const latest = unusable.at(-1);
  // A reply that only Belay's own cap has cut off is not the model's fault. The next has no cap.
  const metCap = ({ data }: Entry<'model-reply'>): boolean =>
    data.finishReason === 'length' && data.tokens.output >= replyTokens(spec);
  const forgiven = settings.maxOutputTokens === undefined && unusable.some(metCap) ? 1 : 0;
  if (!latest || unusable.length - forgiven < attempts) return { index, failures };
  const errors = callsOf(latest).map((_, call) => transcript.resultOf(latest, call)?.data);
  const cause = latest.data.problem ?? errors.flatMap((result) => (result?.ok === false ? [result.error] : []))[0];
  const exhausted = failure(
    cause?.code ?? 'model_output_invalid',
    `${unusable.length} replies in a row were unusable. The last: ${cause?.message}`,
  );
  return { index, failures, exhausted };
}

/** Not if it is followed by a smaller prompt or by fewer options, since there are only so many of those. */
export function isAttempt({ handling, without, error }: ModelFailure): boolean {
  return handling !== 'shrink' && !without && error.code !== 'step_crashed';
}

function since(entries: Entry[], isStart: (entry: Entry) => boolean): Entry[] {
  return entries.slice(entries.findLastIndex(isStart) + 1);
}

/** A retry wipes out what an outage has cost, and grants no other budget anew. */
function sinceRetry(stretch: Entry[]): Entry[] {
  return since(stretch, ({ kind }) => kind === 'step-retried');
}

function sum(numbers: number[]): number {
  return numbers.reduce((total, number) => total + number, 0);
}

/** The most that a reply may take, which is kept free in the window. */
export function replyTokens({ contextWindow = Infinity, settings }: AgentSpec): number {
  return settings.maxOutputTokens ?? Math.min(limits.replyTokens, Math.ceil(contextWindow / 4));
}

// An agent is in a loop when it makes the same call again and learns nothing by it.

const identities = new WeakMap<CallResult, string>();

export function identityOf(name: string, input: Json): string {
  return fingerprint([name, input]);
}

/** A write is counted whatever came of it. One that may repeat is made each time. */
export function repeatsWrite({ stretch }: Transcript, identity: string): boolean {
  return madeIn(stretch, identity).length >= limits.identicalCalls;
}

/** A read whose result changes is a poll, and one that follows a write may have something new to show. */
export function repeatsResult({ stretch }: Transcript, identity: string): boolean {
  const lastWrite = stretch.findLastIndex(
    (entry) => entry.kind === 'call-result' && ((entry.data.actionId && entry.data.ok) || entry.data.writes?.made),
  );
  const run = madeIn(stretch.slice(lastWrite + 1), identity).filter((result) => !isLoop(result));
  const latest = run.slice(-limits.identicalCalls);
  if (latest.length < limits.identicalCalls) return false;
  return new Set(latest.map((result) => fingerprint(result.ok ? result.output : result.error))).size === 1;
}

/** One result for each turn in which the call was made. */
function madeIn(entries: Entry[], identity: string): CallResult[] {
  const same = ofKind(entries, 'call-result').filter(({ data }) => {
    if (!identities.has(data)) identities.set(data, identityOf(data.name, data.input));
    return identities.get(data) === identity;
  });
  return [...new Map(same.map(({ turn, data }) => [turn, data])).values()];
}

export function isLoop(result: CallResult | undefined): boolean {
  return result?.ok === false && result.error.code === 'loop_detected';
}

/** The reply did nothing but repeat. Its agent gets one turn without tools, and a person if it is stuck again. */
export function isStuck(transcript: Transcript, reply: Entry<'model-reply'>): boolean {
  const calls = callsOf(reply);
  return calls.length > 0 && calls.every((_, call) => isLoop(transcript.resultOf(reply, call)?.data));
}

export function toldOfLoop(): Failure {
  const times = `You have made this call ${limits.identicalCalls} times with the same result, so it was not run again.`;
  return failure('loop_detected', `${times} Use the result that you have.`);
}

export function loopOf(agent: string, name: string): Failure {
  return failure('loop_detected', `"${agent}" keeps making the same call of "${name}".`);
}
