// The journal's format. Stored entries are never rewritten, so a change here must keep reading the old shape.

import type { ActionStatus, Decision, ReviewKind, ReviewReason, ReviewStatus } from '../api/resources.ts';
import type { Watched } from '../api/watching.ts';
import type { RunWrites } from '../api/writes.ts';
import type { Receipt } from '../define/plan.ts';
import type { Failure } from '../errors/errors.ts';
import type { Carried, Trail } from '../values/carried.ts';
import type { Json } from '../values/json.ts';
import type { Citation, History, Message } from './message.ts';
import type { ModelFailure, ModelReply, Trimming } from './model-entries.ts';
import type { SentLine } from './outside.ts';

export type * from './model-entries.ts';

/** Where in a run something happened. It is the same on every retry, so it serves as the key. */
export interface Place {
  strand: string;
  /** Counts the steps of a strand, from 1. */
  visit: number;
  /** Counts an agent's model replies in one visit, from 1. It is 0 outside them. */
  turn: number;
  call: number;
}

export interface ProposedWrite {
  action: string;
  /** In the form that the action's schema takes. */
  input: Json;
  agent: string;
  confidence: number;
}

export interface Output {
  output: Json;
  '~trail'?: Trail;
}

export function carriedBy(stated: Output): Carried {
  return { json: stated.output, trail: stated['~trail'] };
}

export function asOutput({ json, trail }: Carried): Output {
  return { output: json, '~trail': trail };
}

/** `~parsed`: what a schema made of the output that a person wrote. In version 0.1.0 that took the output's place. */
export type StoredDecision = Decision & { title?: string; '~parsed'?: Carried };

export function suppliedIn({ input, output, '~parsed': parsed }: Partial<StoredDecision>): Carried {
  return parsed ?? { json: (input ?? output ?? null) as Json };
}

export interface StepOutput extends Output {
  confidence: number;
  basis: Citation[];
  plan: ProposedWrite[];
  /** The reviews that its agent's guards ask for. */
  held?: (ReviewReason & { by: string })[];
  /** The reviewer who supplied it. */
  resolvedBy?: string;
  /** It is the plain reply of an agent that streams. */
  streamed?: true;
}

export type CallResult = {
  name: string;
  input: Json;
  durationMs: number;
  actionId?: string;
  /** The version of the policy that judged a read. */
  policy?: string;
  /** Of a read, if it took more than one. */
  attempts?: number;
  /** Set if the result came from the cache. */
  readAt?: string;
  proposed?: ProposedWrite;
  /** It repeats another write of the same turn, whose result counts for both. */
  merged?: true;
  finished?: Omit<StepOutput, 'plan'>;
  /** Of a `finish` that was sent back for correction: the fingerprint of its output and plan. */
  doubted?: string;
  /** Of a `finish` that was refused for its `basis`. */
  misquoted?: true;
  /** Of a call of an agent: its strand, what it spent, and what the ledger says of its writes. */
  branch?: string;
  spentTokens?: number;
  writes?: Partial<RunWrites>;
  /** A reviewer has changed what the called agent asked for or said, or has answered in its place. */
  edited?: true;
  /** The call opens an escalation. */
  doubt?: Failure;
} & ({ ok: true; output: Json } | { ok: false; error: Failure });

export type Ending =
  | ({ status: 'completed'; plan?: ProposedWrite[] } & Output)
  /** `stack`: the frames of the user's code, if that threw. */
  | { status: 'rejected' | 'failed' | 'cancelled'; error: Failure; stack?: string[] };

/** What a review is about, which decides how a decision is checked and what it then does. */
export type ReviewTopic =
  /** `clears`: what an approval adds to the row's `cleared`. */
  | { on: 'action'; name: string; actionId: string; clears?: string[] }
  | { on: 'call'; name: string; agent: string; confidence: number }
  | { on: 'message'; step: string; agent: string; confidence: number; stepInput: Json }
  /** `next`: the step that gets the answer to a `to.human`, or what stands in for an event. */
  | { on: 'step'; step: string; next?: string }
  | { on: 'run'; monitor: string };

/** In the entry that opens a run. */
interface RunInput {
  /** As the caller sent it, if a schema has converted it. */
  input?: Json;
  /** Of the run's own `input`. */
  '~inputTrail'?: Trail;
}

/** Where an item of an `each` stands in the run's input: at `index` of the list at `path`, which has this `length`. */
export interface ItemPlace {
  path: string[];
  index: number;
  length: number;
}

export interface EntryData {
  /** Opens a visit. With `resumes`, the agent keeps the turns of that earlier visit. `feedbackBy`: a verifier. */
  message: {
    message: Message;
    '~item'?: ItemPlace[];
    next?: string;
    resumes?: number;
    feedback?: string;
    feedbackBy?: string;
    /** It resumes a conversation whose last reply a verifier has judged, and that the user has yet to get. */
    replyVerdict?: 'pass' | 'send_back';
    /** The user has interrupted a plan, and these of its writes had been made. */
    made?: Receipt[];
    /** The flow has come back to an agent, which keeps the turns of that earlier visit. */
    remembers?: number;
    history?: History;
    /** In a branch: how many of the user's messages had been read above it. */
    heard?: number;
    /** After `to.sleep`: when the visit begins. */
    until?: string;
    /** Of a `to.wait`. */
    deadline?: string;
    /** It takes up the plan that first stopped in this visit. */
    retries?: number;
  } & RunInput;
  'user-message': { number: number; text: string; files?: Json[]; by: string };
  /** From here on, the step has seen the user's messages up to this number. */
  'messages-read': { through: number };
  /** `renewsBudget`: the run's budget counts from here. */
  'reviewer-note': { reviewId: string; by: string; text: string; renewsBudget?: true };
  /** An escalation was decided `retry`. `forgets`: the first and the last of the turns that its model is shown no more. */
  'step-retried': { reviewId: string; by: string; forgets?: [number, number] };
  /** What an agent's functions have chosen for this run. Instructions are never shown, so `prompt` is their fingerprint. */
  'agent-prepared': { agent: string; model?: string; tools?: string[]; prompt?: string; '~instructions'?: string };
  /** An agent has called another, which works in that branch. */
  'agent-called': { name: string; input: Json; branch: string };
  /** What an outside agent has sent with its call. The latest counts. */
  conversation: { conversation: SentLine[] };
  'model-reply': ModelReply;
  'model-failure': ModelFailure;
  'context-trimmed': Trimming & { model: string };
  'model-switch': { from: string; to: string; error: Failure };
  'call-result': CallResult;
  reply: { message: Message; waitsUntil: string };
  output: StepOutput & { durationMs?: number };
  /** The rules' answer to a read or to an agent's message, if any rule is on it. */
  verdict: { name: string; verdict: 'allow' | 'review' | 'deny'; policy: string; fired: string[]; watched?: Watched };
  action: {
    id: string;
    kind: 'write' | 'undo' | 'finalize';
    name: string;
    title: string;
    status: ActionStatus;
    attempt: number;
    input?: Json;
    result?: Json;
    error?: Failure;
    /** With a verdict: the policy's version, and the rules and guards that fired. */
    policy?: string;
    fired?: string[];
    /** What the watched ones would have done. */
    watched?: Watched;
    /** In a shadow run: the role that would have been asked. */
    heldFor?: string;
    by?: string;
    durationMs?: number;
    /** Of an unknown outcome: until when the write may still appear, by its `settlesWithin`. */
    settlesAt?: string;
  };
  /** What an attempt reported after it had been given up. */
  'late-outcome': { id: string; name: string; attempt: number; result?: Json; error?: Failure };
  'review-opened': {
    id: string;
    kind: ReviewKind;
    on: ReviewTopic['on'];
    by: string;
    title: string;
    reasons: ReviewReason[];
    deadline?: string;
    retryAt?: string;
    approvals?: number;
    clears?: string[];
  };
  /** One of several approvals. The last closes the review. */
  'review-approved': { id: string; by: string; reason?: string };
  'review-closed': { id: string; status: ReviewStatus; decision?: StoredDecision; by?: string };
  /** A drill has injected it. `call` counts the calls that its rule has matched. */
  fault: {
    rule: string;
    target: string;
    fault: string;
    call: number;
    /** The tool, the model or the point. */
    detail?: string;
    /** Where in the run it fired, as a rule's `at` takes it. */
    point?: string;
    /** It may still change the world for this long. */
    lingersMs?: number;
    /** For a rule of high severity. */
    input?: Json;
    output?: Json;
    stack?: string;
  };
  /** What a drill did on the cue of the `fault` with this `rule` and `call`. */
  cue: { rule: string; call: number; text: string };
  /** In a drill, a target has returned a receipt, whatever the run then heard of it. */
  witness: { id: string; name: string; receipt: string };
  sleep: { until: string };
  wait: { event: string; deadline: string };
  /** It ends a wait, as does a `timeout`. `id` and `by` are the sender's. */
  event: { event: string; id: string; by: string; payload: Json };
  timeout: { event: string };
  'cancel-requested': { by: string; undo: boolean };
  /** The run goes on after it had failed. `redoes`: the rows of its stopped plan that are asked for again. */
  retry: { number: number; by: string; redoes: string[] };
  end: Ending;
}

export type EntryKind = keyof EntryData;

export type Entry<Kind extends EntryKind = EntryKind> = {
  [K in Kind]: Place & { id: string; kind: K; data: EntryData[K] };
}[Kind];

/** The id of the entry that opens every run. */
export const RUN_INPUT_ENTRY = 'main/1/0/0/message';

export function placeKey({ strand, visit, turn, call }: Place): string {
  return [strand, visit, turn, call].join('/');
}

/** `tag` tells apart the entries of one kind at one place. */
export function entry<Kind extends EntryKind>(
  { strand, visit, turn, call }: Place,
  kind: Kind,
  data: EntryData[Kind],
  tag?: string | number,
): Entry<Kind> {
  const id = [strand, visit, turn, call, kind, ...(tag === undefined ? [] : [tag])].join('/');
  return { id, strand, visit, turn, call, kind, data };
}

/** A user's message as a model is shown it. */
export function textWithFiles({ text, files }: EntryData['user-message']): string {
  return files ? `${text}\n[Attached: ${JSON.stringify(files)}]`.trimStart() : text;
}

/** A visit begins, or a person speaks to its agent. */
export function startsStretch({ kind }: Entry): boolean {
  return kind === 'message' || kind === 'messages-read' || kind === 'reviewer-note';
}

export function ofKind<Kind extends EntryKind>(entries: readonly Entry[], kind: Kind): Entry<Kind>[] {
  return entries.filter((candidate) => candidate.kind === kind) as Entry<Kind>[];
}

/** The run's input as its caller sent it, if a schema has converted it. A model may be shown either form. */
export function writtenInputIn(entries: readonly Entry[]): Json[] {
  const input = ofKind(entries, 'message')[0]?.data.input;
  return input === undefined ? [] : [input];
}
