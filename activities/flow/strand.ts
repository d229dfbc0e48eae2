import type { Runtime } from '../../runtime/runtime.ts';
import { Conflict, type Queryable } from '../../runtime/store/database/database.ts';
import { readMessages } from '../../runtime/store/runs/inbox.ts';
import { readStrand } from '../../runtime/store/runs/journal.ts';
import { getRun, type RunTx, withRunAfter } from '../../runtime/store/runs/runs.ts';
import {
  type Claim,
  claimStrand,
  type Progress,
  type StrandRow,
  saveProgress,
} from '../../runtime/store/runs/strands.ts';
import { observed } from '../../runtime/store/telemetry/facts.ts';
import type { HandOff } from '../../src/define/destination.ts';
import { agentOf, isAgent, isEach, type Step } from '../../src/define/steps.ts';
import { BelayError, type Failure, failure } from '../../src/errors/errors.ts';
import { MAIN_STRAND, type Next, type StrandRef } from '../../src/protocol/activities.ts';
import type { Pause } from '../../src/protocol/pause.ts';
import {
  type Ending,
  type Entry,
  type EntryData,
  type EntryKind,
  entry,
  ofKind,
  type Place,
  type StepOutput,
} from '../../src/record/entries.ts';
import type { RunRow } from '../../src/record/run-row.ts';
import { after } from '../../src/time/duration.ts';
import type { Carried } from '../../src/values/carried.ts';
import type { Json } from '../../src/values/json.ts';
import { clip } from '../../src/values/text.ts';
import type { Places } from '../places.ts';

/** What a worker is there for. */
export interface Duty {
  /** Set if it leaves writes to the workers of this task queue. */
  writeQueue?: string;
  /** Aborts when it begins to shut down. It then finishes the call in flight, and begins no other. */
  draining?: AbortSignal;
  /** Its room for strands. */
  places?: Places;
}

export interface Attempt extends Duty {
  isRetry: boolean;
  signal: AbortSignal;
  /** Claim the strand only if it still has this epoch, which this attempt took earlier. */
  epoch?: number;
  withoutLane?: true;
}

/** One `think`'s hold on a strand: its journal in memory, and the only way to add to it. */
export class Strand {
  readonly runtime: Runtime;
  readonly run: RunRow;
  /** As it was claimed. */
  readonly row: StrandRow;
  readonly claim: Claim;
  readonly signal: AbortSignal;
  readonly draining: AbortSignal | undefined;
  /** Whether it may call a model or run a function step. A fan-out has only so many lanes for that. */
  readonly hasLane: boolean;
  readonly entries: Entry[];
  #unsaved: Entry[] = [];
  /** The id of an entry that is known to be stored: the last one, unless two saves have overlapped. */
  #lastStored: string | undefined;
  #clock: { now: Date; readAt: number };

  private constructor(runtime: Runtime, run: RunRow, row: StrandRow, entries: Entry[], attempt: Attempt) {
    this.runtime = runtime;
    this.run = run;
    this.row = row;
    this.claim = { runId: run.id, strand: row.name, epoch: row.epoch };
    this.signal = attempt.signal;
    this.draining = attempt.draining;
    this.hasLane = !attempt.withoutLane;
    this.entries = entries;
    this.#lastStored = entries.at(-1)?.id;
    this.#clock = { now: run.now, readAt: performance.now() };
  }

  /** Undefined once the strand has ended, or has passed `attempt.epoch`. */
  static async claim(runtime: Runtime, ref: StrandRef, attempt: Attempt): Promise<Strand | undefined> {
    const { db } = runtime;
    const row = await claimStrand(db, ref, attempt);
    if (!row) return undefined;
    // Read after the claim: all that a predecessor saved, and all news that did not mark the strand `ready` again.
    const [run, entries] = await Promise.all([getRun(db, ref.runId), readStrand(db, ref.runId, ref.strand)]);
    const strand = new Strand(runtime, run, row, entries, attempt);
    await strand.#pickUp(db, run.messages);
    return strand;
  }

  /** The main strand of a run that is not stored, for a quick test. It can be read and recorded on, but not saved. */
  static inMemory(runtime: Runtime, run: RunRow, entries: Entry[]): Strand {
    const atRest = { crashes: 0, requesting: null, waitingFor: null, wakeAt: null, ending: null };
    const row: StrandRow = { name: MAIN_STRAND, state: 'active', epoch: 0, ...atRest };
    return new Strand(runtime, run, row, entries, { isRetry: false, signal: new AbortController().signal });
  }

  get isMain(): boolean {
    return this.row.name === MAIN_STRAND;
  }

  /** Postgres's clock. In a quick test it stands still. */
  get now(): Date {
    if (this.runtime.given) return this.run.now;
    return after(this.#clock.now, performance.now() - this.#clock.readAt);
  }

  /** The message that opened the current visit. */
  get opening(): Entry<'message'> {
    return this.entries.findLast(({ kind }) => kind === 'message') as Entry<'message'>;
  }

  /** The current visit's entries of one kind. */
  here<Kind extends EntryKind>(kind: Kind): Entry<Kind>[] {
    const { visit } = this.opening;
    return ofKind(this.entries, kind).filter((candidate) => candidate.visit === visit);
  }

  place(turn = 0, call = 0): Place {
    return { strand: this.row.name, visit: this.opening.visit, turn, call };
  }

  /** Adds an entry, which the next `save` or `transaction` stores. */
  record<Kind extends EntryKind>(place: Place, kind: Kind, data: EntryData[Kind], tag?: string | number): void {
    const added = entry(place, kind, data, tag) as Entry;
    this.entries.push(added);
    this.#unsaved.push(added);
  }

  get hasUnsaved(): boolean {
    return this.#unsaved.length > 0;
  }

  /** Stores what has been recorded, and picks up new messages. Throws `Conflict` if the run has been cancelled. */
  async save(requesting?: string): Promise<void> {
    const { db } = this.runtime;
    const saving = this.#unsaved.splice(0);
    const { cancel } = await this.#store(db, saving, requesting);
    this.#lastStored = saving.at(-1)?.id ?? this.#lastStored;
    if (cancel && !this.run.cancel) throw new Conflict();
  }

  /** Stores what has been recorded together with `work`, under the run's lock. `hasNews`: it was woken since the claim. */
  async transaction<T>(work: (tx: RunTx, state: { hasNews: boolean }) => Promise<T>): Promise<T> {
    const saving = [...this.#unsaved];
    const result = await withRunAfter(
      this.runtime.db,
      this.run.id,
      (tx) => this.#store(tx, saving),
      (tx, { state }) => work(tx, { hasNews: state === 'ready' }),
    );
    this.#lastStored = saving.at(-1)?.id ?? this.#lastStored;
    this.#unsaved = this.#unsaved.filter((added) => !saving.includes(added));
    return result;
  }

  async #store(db: Queryable, entries: Entry[], requesting?: string): Promise<Progress> {
    const progress = await saveProgress(db, { ...this.claim, follows: this.#lastStored }, entries, requesting);
    if (!progress)
      throw new BelayError(
        'internal_error',
        `Another worker has taken over strand ${this.row.name} of run ${this.run.id}.`,
      );
    this.#clock = { now: progress.now, readAt: performance.now() };
    if (entries.length > 0) db.report({ is: 'journalled', run: observed(this.run), entries, journal: this.entries });
    await this.#pickUp(db, progress.messages);
    return progress;
  }

  /** Every strand hears the user, since each may be about to write. */
  async #pickUp(db: Queryable, messages: number): Promise<void> {
    const known = (): number => (messages > 0 ? ofKind(this.entries, 'user-message').length : 0);
    if (messages <= known()) return;
    const added = await readMessages(db, this.run.id, known());
    this.entries.push(...added.filter(({ data }) => data.number > known()));
  }
}

/** The definition that the current visit runs. In a branch, that is the step inside the `each`. */
export function currentStep(strand: Strand): Step | undefined {
  const step = strand.runtime.catalog.step(strand.run, strand.opening.data.message.to);
  return !strand.isMain && isEach(step) ? step.step : step;
}

/** A branch has the JSON alone. */
export function runInputOf({ run, entries }: Strand): Carried {
  return { json: run.input, trail: ofKind(entries, 'message')[0]?.data['~inputTrail'] };
}

/** The user's messages that came after the last `messages-read` among these entries. */
export function unreadMessages(strand: Strand, read: readonly Entry[]): Entry<'user-message'>[] {
  const through = messagesReadIn(read);
  return ofKind(strand.entries, 'user-message').filter(({ data }) => data.number > through);
}

export function messagesReadIn(entries: readonly Entry[]): number {
  return ofKind(entries, 'messages-read').at(-1)?.data.through ?? 0;
}

/** Hands the unread messages to a person, since no agent is left to read them. */
export function askToRead(strand: Strand, situation: string, fix?: string): Move {
  const unread = unreadMessages(strand, strand.entries);
  markRead(strand, unread);
  // If a later step has read them, it is an earlier one that has not.
  const shown = unread.length > 0 ? unread : ofKind(strand.entries, 'user-message');
  const texts = clip(shown.map((message) => JSON.stringify(message.data.text || '(a file)')).join(' '), 1500);
  return ask(failure('message_unread', `${situation}, but no agent has read what the user sent: ${texts}`, fix));
}

export function markRead(strand: Strand, unread: Entry<'user-message'>[]): void {
  const through = unread.at(-1)?.data.number;
  if (through) strand.record(strand.place(), 'messages-read', { through }, through);
}

/** Where the interpreter stops. `think` carries out a write, or hands the halt to the workflow. */
export type Halt = Exclude<Next, { do: 'wait' }> | Pause;

/** What follows from working on a visit. */
export type Move =
  | Halt
  | { do: 'output'; output: StepOutput; durationMs?: number }
  | { do: 'ask'; doubt: Failure }
  | { do: 'go'; opening: EntryData['message']; handOff?: HandOff }
  | { do: 'end'; ending: Ending };

export function ask(doubt: Failure): Move {
  return { do: 'ask', doubt };
}

export function end(status: 'rejected' | 'failed' | 'cancelled', error: Failure): Move {
  return { do: 'end', ending: { status, error } };
}

export function outputOf(output: Json, rest: Partial<StepOutput> = {}): Extract<Move, { do: 'output' }> {
  return { do: 'output', output: { output, confidence: 0, basis: [], plan: [], ...rest } };
}

/** Sends the run back to the agent of an earlier visit, which keeps its turns. Undefined if that was no agent. */
export function resume(strand: Strand, visit: number, feedback?: { text: string; by?: string }): Move | undefined {
  const message = ofKind(strand.entries, 'message').find((opening) => opening.visit === visit)?.data.message;
  const step = message && strand.runtime.catalog.step(strand.run, message.to);
  if (!message || !(strand.isMain ? isAgent(step) : agentOf(step))) return undefined;
  return { do: 'go', opening: { message, resumes: visit, feedback: feedback?.text, feedbackBy: feedback?.by } };
}

/** The entry that opens the next visit. An agent that the flow comes back to remembers its last, unless it is a verifier. */
export function nextOpening(strand: Strand, { opening, handOff }: Extract<Move, { do: 'go' }>): EntryData['message'] {
  const { to } = opening.message;
  const step = strand.runtime.catalog.step(strand.run, to);
  if (opening.resumes || !isAgent(step) || step.spec.verifies) return opening;
  const { remember = true, history = step.spec.conversational ? 'conversation' : undefined } = handOff ?? {};
  const last = ofKind(strand.entries, 'message').findLast(({ data }) => data.message.to === to);
  return { ...opening, history, remembers: remember ? last?.visit : undefined };
}
