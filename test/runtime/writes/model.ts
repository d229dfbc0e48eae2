// A world in memory around the write engine's pure core: one write and its undo, a bank, reviewers, workers, backups and a clock.
// The gate, the store and the effects are stand-ins. Every choice of a status is the table's.
import { eventOfApproval } from '../../../runtime/gate/approval.ts';
import type { WriteEvent } from '../../../runtime/writes/events.ts';
import { needOf } from '../../../runtime/writes/next.ts';
import { currentKey, eventOfLookUp, keysOf, remedyFor } from '../../../runtime/writes/recovery.ts';
import { type Table, transition } from '../../../runtime/writes/table.ts';
import { failure } from '../../../src/errors/errors.ts';
import { type ActionRow, isInDoubt, isOpen, isUnsent, stands } from '../../../src/record/action-row.ts';

const HOUR = 3_600_000;
/** How long a request can take to reach the bank. */
const IN_FLIGHT_MS = 5000;
const RECOVERIES = {
  keys: { by: 'retrying', keyLifetimeMs: 24 * HOUR },
  'look-up': { by: 'looking-up', settlesWithinMs: IN_FLIGHT_MS },
  neither: { by: 'asking' },
};
const error = failure('call_failed', 'It failed.');

export class Violation extends Error {}

function blank(id: string, kind: string, input: unknown): ActionRow {
  const nulls = [
    'error',
    'reviewId',
    'waitsFor',
    'blockedUntil',
    'dueAt',
    'holdUntil',
    'refusal',
    'undoId',
    'undoUntil',
  ];
  return {
    ...Object.fromEntries([...nulls, 'firstAttemptAt', 'attemptEndsAt'].map((field) => [field, null])),
    ...{ id, kind, input, writeId: kind === 'undo' ? 'write' : null, status: 'proposed', version: 0, attempts: 0 },
    ...{
      ruledOut: 0,
      checks: 0,
      messagesRead: 0,
      cleared: [],
      demands: [],
      keyChanges: [],
      reserves: false,
      afterDue: false,
    },
  };
}

export class Model {
  /** What has happened, to show with a violation. */
  readonly log: string[] = [];
  /** The moves that were taken, as "event: from -> to". */
  readonly moves = new Set<string>();
  #rows = new Map([['write', blank('write', 'write', 1)]]);
  #now = 0;
  #run = { isCancelled: false, isClosed: false, wantsUndo: false, messages: 0 };
  #reviews: { id: string; rowId: string; kind: string; role?: string }[] = [];
  /** The truth, which the table never sees. */
  #bank: { rowId: string; key: string }[] = [];
  #signed = new Set<string>();
  #inFlight: { rowId: string; key: string; attempt: number; sentAt: number; hasLanded?: boolean; isLost?: boolean }[] =
    [];
  /** Each row as it was when it was last sent, which Temporal remembers through a restore. */
  #sent = new Map<string, ActionRow>();
  #backup;
  #random: () => number;
  #table: Table;
  #setup: { target: keyof typeof RECOVERIES; roles: string[]; isHeld: boolean };

  constructor(random: () => number, table: Table) {
    this.#random = random;
    this.#table = table;
    const target = this.#pick(['keys', 'look-up', 'neither'] as const);
    this.#setup = { target, roles: this.#pick([[], ['finance'], ['finance', 'legal']]), isHeld: this.#chance(0.3) };
  }

  #pick<T>(items: readonly T[]): T {
    return items[Math.floor(this.#random() * items.length)];
  }

  #chance(share: number) {
    return this.#random() < share;
  }

  #situation() {
    const terms = { recovery: RECOVERIES[this.#setup.target], attempts: 3, timeoutMs: 1000, undoWindowMs: 9999 * HOUR };
    return { now: new Date(this.#now), run: this.#run, terms };
  }

  #check(holds: unknown, invariant: string) {
    if (!holds) throw new Violation(`${invariant}\n${JSON.stringify(this.#setup)}\n${this.log.join('\n')}`);
  }

  #apply(id: string, event: WriteEvent): ActionRow {
    const row = this.#rows.get(id);
    const next = transition(row, event, this.#situation(), this.#table);
    this.log.push(`${id}: ${row.status} --${event.is}--> ${next?.change.status ?? ''}`);
    this.#check(next, 'every event that can happen has a clause');
    this.moves.add(`${event.is}: ${row.status} -> ${next.change.status ?? row.status}`);
    this.#rows.set(id, { ...row, ...next.change });
    for (const effect of next.effects) {
      if (effect.do === 'supersede-review')
        this.#reviews = this.#reviews.filter((review) => review.id !== row.reviewId);
      if (effect.do === 'ask-outcome') this.#rows.get(id).reviewId = this.#open(id, 'unknown_outcome');
      if (effect.do === 'undo') this.undo();
      if (effect.do === 'finish-undo') this.#apply('write', { is: 'undone' });
      if (effect.do === 'fail-undo') this.#apply('write', { is: 'undo-refused', error });
    }
    return this.#rows.get(id);
  }

  #open(rowId: string, kind: string, role?: string) {
    const id = `review-${this.log.length}`;
    this.#reviews.push({ id, rowId, kind, role });
    return id;
  }

  /** True if the write may go on. */
  #gate(row: ActionRow) {
    const { input, cleared, demands } = row;
    const role = [...this.#setup.roles, ...demands.map(({ by }) => by)].find((one) => !cleared.includes(one));
    const judged = { input, cleared, demands };
    if (this.#chance(0.03)) this.#apply(row.id, { is: 'denied', input, error });
    else if (row.status === 'proposed' && this.#chance(0.04))
      this.#apply(row.id, {
        is: 'edit-refused',
        input: this.log.length,
        demand: { by: 'finance', code: 'edit_refused' },
      });
    else if (!role) return Boolean(this.#apply(row.id, { is: 'passed', judged }));
    else {
      const [reviewId, deadline] = [this.#open(row.id, 'approval', role), new Date(this.#now + HOUR)];
      this.#apply(row.id, { is: 'needs-review', judged, reviewId, deadline });
    }
    return false;
  }

  /** One move of `think` or `act`. It takes over any attempt that it finds, as a retry does. */
  work() {
    const row = this.#pick([...this.#rows.values()]);
    const { id, status } = row;
    const { now, terms } = this.#situation();
    const need = needOf(row, now)?.do;
    if (need === 'gate') this.#gate(row);
    if (need !== 'act') return;
    if (status === 'executing') this.#apply(id, { is: 'worker-lost' });
    else if (status === 'unknown' && remedyFor(row, terms, now).do === 'look-up') {
      const value = this.#effectsOf(id) > 0 ? { result: 'found' } : undefined;
      const found = this.#chance(0.2) ? { ok: false, error } : { ok: true, value };
      this.#apply(id, eventOfLookUp(row, terms, { found, lookedAt: now, now }));
    } else if (status === 'unknown') this.#send(id);
    else if (this.#chance(0.05)) this.#apply(id, { is: 'stuck', error, role: 'support' });
    else if (id === 'write' && this.#setup.isHeld && !row.holdUntil) this.#apply(id, { is: 'hold-begins', ms: 60_000 });
    else if (id !== 'write' || this.#gate(row)) this.#send(id);
  }

  #send(rowId: string) {
    const wasInDoubt = isInDoubt(this.#rows.get(rowId));
    const row = this.#apply(rowId, { is: 'send' });
    if (row.status !== 'executing') return;
    if (rowId === 'write') {
      const isApproved = this.#setup.roles.every((role) => this.#signed.has(`${role}/${row.input as number}`));
      this.#check(isApproved, 'no effect without a standing approval');
      this.#check(wasInDoubt || !this.#run.isCancelled, 'no effect after a cancel, unless it was sent already');
      this.#check(wasInDoubt || this.#run.messages === 0, 'no effect past an unread message');
    }
    this.#sent.set(rowId, { ...row });
    this.#inFlight.push({ rowId, key: currentKey(row), attempt: row.attempts, sentAt: this.#now });
  }

  #effectsOf(rowId: string) {
    return this.#bank.filter((entry) => entry.rowId === rowId).length;
  }

  #land(request) {
    if (request.hasLanded || request.isLost) return;
    request.hasLanded = true;
    const isRepeat = this.#setup.target === 'keys' && this.#bank.some(({ key }) => key === request.key);
    if (!isRepeat) this.#bank.push(request);
    this.#check(this.#effectsOf(request.rowId) <= 1, 'at most one effect for a row');
  }

  /** A request arrives or is lost, or its worker hears something of it, however late. Or that worker dies. */
  network() {
    const request = this.#pick(this.#inFlight);
    if (!request) return;
    const { rowId, attempt } = request;
    const answer = (outcome) => this.#apply(rowId, { is: 'answered', attempt, outcome });
    const what = this.#pick(['arrives', 'receipt', 'receipt', 'times-out', 'refused', 'dies']);
    this.log.push(`${rowId}: attempt ${attempt} ${what}`);
    if (what === 'arrives') this.#land(request);
    else if (what === 'times-out') answer({ status: 'unknown', error });
    else if (what === 'dies') request.isLost ||= !request.hasLanded && this.#chance(0.5);
    else if (what === 'refused' && !request.hasLanded) {
      // Also what a bank says of a write that it has already.
      this.#inFlight = this.#inFlight.filter((other) => other !== request);
      answer({ status: 'refused', error });
    } else if (what === 'receipt' && !request.isLost) {
      this.#land(request);
      this.#inFlight = this.#inFlight.filter((other) => other !== request);
      answer({ status: 'applied', result: 'receipt' });
    }
  }

  /** What has not reached the bank in time never does. Its receipt may still come. */
  clock(ms = this.#pick([300, 300, 9000, 70_000, 2 * HOUR])) {
    this.#now += ms;
    this.log.push(`${ms} ms pass`);
    for (const request of this.#inFlight.filter(({ sentAt }) => sentAt + IN_FLIGHT_MS <= this.#now)) {
      if (this.#chance(0.5)) this.#land(request);
      request.isLost = !request.hasLanded;
    }
    const { reviewId, dueAt, status } = this.#rows.get('write');
    if (status === 'in_review' && dueAt.getTime() <= this.#now)
      this.#close(reviewId, 'expired', { decision: 'reject' });
  }

  #close(id: string, status: string, decision) {
    const { rowId, role } = this.#reviews.find((review) => review.id === id);
    const { cleared, input } = this.#rows.get(rowId);
    this.#reviews = this.#reviews.filter((review) => review.id !== id);
    if (decision.decision !== 'reject') this.#signed.add(`${role}/${decision.input ?? input}`);
    this.#apply(rowId, eventOfApproval(cleared, { clears: [role] }, { status, decision }));
  }

  /** A reviewer tells the truth about the bank, and waits until there is one to tell. */
  decide(decision = this.#pick(['approve', 'approve', 'approve', 'edit', 'reject'])) {
    const review = this.#pick(this.#reviews);
    if (review?.kind === 'approval') {
      this.#close(review.id, 'decided', { decision, input: decision === 'edit' ? this.log.length : undefined });
    } else if (review) {
      this.clock(IN_FLIGHT_MS);
      const event = this.#effectsOf(review.rowId) > 0 ? { is: 'found', result: null } : { is: 'ruled-out' };
      this.#apply(review.rowId, { ...event, note: { by: 'reviewer' } });
    }
  }

  cancel() {
    this.log.push('the run is cancelled');
    this.#run = { ...this.#run, isCancelled: true, isClosed: this.#chance(0.5), wantsUndo: this.#chance(0.5) };
    if (isUnsent(this.#rows.get('write'))) this.#apply('write', { is: 'cancelled', error });
  }

  /** The write is left as it is, so that the table alone has to keep it back. */
  message() {
    this.log.push('the user writes');
    this.#run.messages++;
  }

  undo() {
    const { status } = this.#rows.get('write');
    if (status === 'held') this.#apply('write', { is: 'cancelled', error });
    if (status !== 'applied' || this.#rows.has('undo')) return;
    this.#rows.set('undo', blank('undo', 'undo', 1));
    this.#apply('undo', { is: 'undo-requested' });
  }

  /** Takes a backup, or goes back to it. The bank, and the requests on their way to it, stay as they are. */
  restore() {
    const backup = this.#backup;
    this.#backup = backup ? undefined : structuredClone({ rows: this.#rows, run: this.#run, reviews: this.#reviews });
    // A write that is lost together with its undo is left to a person, who is not modelled.
    if (!backup || (this.#sent.has('undo') && isOpen(backup.rows.get('write')))) return;
    this.log.push('the record is restored');
    [this.#rows, this.#run, this.#reviews] = [backup.rows, backup.run, backup.reviews];
    if (this.#sent.has('undo')) this.undo();
    for (const [id, { attempts, keyChanges, firstAttemptAt, attemptEndsAt, input }] of this.#sent) {
      const row = this.#rows.get(id);
      if (row.attempts >= attempts) continue;
      const attempt = { attempts, keyChanges, firstAttemptAt, attemptEndsAt, error };
      this.#apply(id, { is: 'attempt-lost', attempt, ask: input === row.input ? undefined : 'It had been edited.' });
    }
  }

  play(steps: number) {
    const weights = { work: 8, network: 6, decide: 5, clock: 3, undo: 2, restore: 2 };
    const choices = Object.entries(weights).flatMap(([name, weight]) => Array<string>(weight).fill(name));
    for (let index = 0; index < steps; index++) {
      this[this.#chance(0.03) ? this.#pick(['cancel', 'cancel', 'message']) : this.#pick(choices)]();
      for (const row of this.#rows.values()) {
        const need = needOf(row, new Date(this.#now));
        const isAsked = this.#reviews.some(({ id }) => id === row.reviewId);
        this.#check(!isOpen(row) || need.do !== 'pause' || need.until || isAsked, 'every open row has a way forward');
      }
    }
    this.#drain();
  }

  #drain() {
    for (let round = 0; round < 500 && [...this.#rows.values()].some(isOpen); round++) {
      this.work();
      this.network();
      this.decide('approve');
      this.clock(9000);
    }
    this.clock(IN_FLIGHT_MS);
    for (const row of this.#rows.values()) {
      this.#check(!isOpen(row), 'every open row has a way forward');
      const isBooked = this.#bank.some(({ key }) => keysOf(row).includes(key));
      this.#check(isBooked === (stands(row) || row.status === 'undone'), 'the ledger agrees with the bank');
    }
    const isUndone = this.#rows.get('write').status === 'undone';
    this.#check(isUndone === this.#effectsOf('undo') > 0, 'the ledger agrees with the bank');
  }
}
