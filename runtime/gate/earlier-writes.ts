// What earlier writes mean for a new one: it may be a duplicate, need a person, or inherit an approval.
import { type Concern, concern } from '../../policies/verdict.ts';
import { personIn } from '../../src/api/person.ts';
import { BUILT_IN_TOOLS } from '../../src/define/checks.ts';
import { SCHEDULE_STARTER } from '../../src/define/schedule.ts';
import { COMMIT_FLOW } from '../../src/define/workflow-flows.ts';
import { type Failure, failure } from '../../src/errors/errors.ts';
import { limits } from '../../src/limits.ts';
import { type ActionRow, isOpen, stands, wasInterrupted } from '../../src/record/action-row.ts';
import { comesAfter } from '../../src/record/branches.ts';
import { type Entry, type EntryKind, ofKind } from '../../src/record/entries.ts';
import type { RunRow } from '../../src/record/run-row.ts';
import { after } from '../../src/time/duration.ts';
import { asText, fingerprint, type Json } from '../../src/values/json.ts';
import { clip } from '../../src/values/text.ts';
import { askedBefore } from '../outside/asked-before.ts';
import { overrulings } from '../store/reviews/reviews.ts';
import { overruledCalls } from '../store/runs/calls.ts';
import { readKinds, readKnownTo, readWithin } from '../store/runs/journal.ts';
import { getRun } from '../store/runs/runs.ts';
import { getAction, isKept, type KeyHolder, sameWrites, writesSince } from '../store/writes/ledger.ts';
import type { Ledger } from '../writes/engine.ts';
import type { WriteEvent } from '../writes/events.ts';
import { termsAfter } from './asking-again.ts';
import type { Inspection } from './inspect.ts';
import { judgedInput } from './values.ts';
import { isVariation } from './variation.ts';

export type PlanLine = Pick<ActionRow, 'call' | 'name' | 'title' | 'input'>;

/** A write at the gate, with its input as the gate has read it. */
export interface Arrival {
  ledger: Ledger;
  run: RunRow;
  row: ActionRow;
  /** All the writes of its turn or plan. */
  batch: PlanLine[];
}

/** A reason to show a person both writes. */
export interface Repeat {
  earlier: KeyHolder;
  concern: Concern;
}

export interface Precedent {
  /** The write whose receipt it gets. */
  original?: ActionRow;
  repeat?: Repeat;
  /** The same write, as it was asked for before the user's message. */
  interrupted?: ActionRow;
  /** Why it came to nothing when an outside agent asked the first time. */
  refusal?: Failure;
}

/** Looks for the same action and input, in this run and in recent runs on its subject. A business key does that itself. */
export async function precedentOf(
  arrival: Arrival,
  { hasKey, before }: { hasKey: boolean; before: Json },
): Promise<Precedent> {
  const { ledger, run, row } = arrival;
  const isNewCall = run.callHash && row.status === 'proposed' && !ledger.tx.overruled;
  const asked = isNewCall ? await askedBefore(ledger, run, { row, before, hasKey }) : undefined;
  if (asked?.is === 'refused') return { refusal: asked.error };
  if (asked)
    return asked.is === 'duplicate'
      ? { original: asked.earlier }
      : { repeat: repeatOf(ledger, asked.earlier, asked.why) };
  // Whichever of two passes the gate first is the earlier one, so a recheck has nothing new to find.
  if (row.status !== 'proposed' || (hasKey && row.messagesRead === 0)) return {};
  const same = await withoutRedone(arrival, await sameWrites(ledger.tx, run, row));
  const last = same.findLast(({ runId, strand }) => runId === row.runId && strand === row.strand);
  const interrupted = last && wasInterrupted(last) && row.version === 0 ? last : undefined;

  const mayRepeat = ledger.catalog.find(run, 'action', row.name)?.spec.repeatable;
  const counts = (other: ActionRow): boolean =>
    stands(other) ||
    (isOpen(other) && other.status !== 'proposed') ||
    (other.status === 'undone' && other.runId === row.runId);
  const inDoubt = same.find(({ status }) => status === 'unknown');
  const earlier = hasKey ? undefined : (inDoubt ?? (mayRepeat ? undefined : same.findLast(counts)));
  if (!earlier) return { interrupted };
  const why = inDoubt ? '' : await whyItMayBeMeant(arrival, earlier);
  return why === undefined ? { original: earlier } : { interrupted, repeat: repeatOf(ledger, earlier, why) };
}

/** What a stopped plan has undone, and a retry of its run asks for again, is no repeat. */
async function withoutRedone({ ledger: { tx }, row }: Arrival, same: ActionRow[]): Promise<ActionRow[]> {
  if (!same.some(({ status }) => status === 'undone')) return same;
  const redone = ofKind(await readKinds(tx, row.runId, ['retry']), 'retry').flatMap(({ data }) => data.redoes);
  return same.filter(({ id }) => !redone.includes(id));
}

/** Undefined if nothing has happened that could explain a second write. */
async function whyItMayBeMeant(arrival: Arrival, earlier: ActionRow): Promise<string | undefined> {
  const { ledger, run, row, batch } = arrival;
  const isSameRun = earlier.runId === row.runId;
  if (earlier.undoId) return 'Someone has asked to undo it.';
  const news = isSameRun ? await newsInRun(arrival, earlier) : await newsOnSubject(arrival, earlier);
  if (news) return news;
  // "Move to A, move to B, move to A" needs all three. A whole turn, plan or request that comes again needs none.
  for (const other of await writesSince(ledger.tx, run, earlier)) {
    if (!(stands(other) || isOpen(other)) || !isAhead(other, row)) continue;
    // It waits for a write that it repeats. So will this one, which is then judged again, on what has become of both.
    if (other.status === 'proposed' && other.waitsFor && isOpen(earlier)) continue;
    const comesAgain =
      other.runId === row.runId
        ? batch.some((line) => line.call > row.call && line.name === other.name && isSame(line.input, other.input))
        : isSameRequest(await getRun(ledger.tx, other.runId), run);
    if (!comesAgain) return `"${other.title}" came in between.`;
  }
  return undefined;
}

function isSame(first: unknown, second: unknown): boolean {
  return fingerprint(first) === fingerprint(second);
}

/** One workflow means each of its calls, a schedule each firing, and a run that the user has added to is a request of its own. */
function isSameRequest(first: RunRow, second: RunRow): boolean {
  if (first.messages + second.messages > 0 || second.startedBy.startsWith(SCHEDULE_STARTER)) return false;
  if (first.caller && first.caller.workflowId === second.caller?.workflowId) return false;
  // A commit with no proposer has no input, so only its plan tells what it is.
  const planOf = ({ flow, requestHash }: RunRow): unknown => flow === COMMIT_FLOW && requestHash;
  const requestOf = (run: RunRow): unknown => [run.flow, run.actor.id, run.input, planOf(run)];
  return isSame(requestOf(first), requestOf(second));
}

function isAhead(other: ActionRow, row: ActionRow): boolean {
  return !isSameBatch(other, row) || other.call < row.call;
}

function isSameBatch(first: ActionRow, second: ActionRow): boolean {
  return (['runId', 'strand', 'visit', 'turn'] as const).every((field) => first[field] === second[field]);
}

/** A request that is delivered twice makes two runs. So does one that is made each hour, which is why time counts. */
async function newsOnSubject({ ledger: { tx }, run }: Arrival, earlier: ActionRow): Promise<string | undefined> {
  const other = await getRun(tx, earlier.runId);
  if (!isSameRequest(other, run)) return 'This run has a request of its own.';
  return after(other.createdAt, limits.redeliveryMs) < run.createdAt ? 'The same request has come again.' : undefined;
}

const NEWS: EntryKind[] = ['action', 'message', 'call-result', 'reviewer-note', 'review-closed'];

async function newsInRun({ ledger: { tx }, row }: Arrival, earlier: ActionRow): Promise<string | undefined> {
  if (earlier.strand !== row.strand) return 'It was made in another branch of the run.';
  if (row.messagesRead > earlier.messagesRead) return 'The user has written since.';
  const entries = (await readWithin(tx, row.runId, row.strand, NEWS)).filter(({ strand }) => strand === row.strand);
  const made = entries.findLastIndex((entry) => entry.kind === 'action' && entry.data.id === earlier.id);
  const known = new Set(entries.slice(0, made).map((entry) => fingerprint(newsIn(entry))));
  // The model had not seen the results of the turn in which it asked.
  const isUnseen = ({ kind, visit, turn }: Entry): boolean =>
    kind === 'call-result' && visit === row.visit && turn === row.turn;
  const since = entries.slice(made).flatMap((entry) => (isUnseen(entry) ? [] : (newsIn(entry) ?? [])));
  return since.find((news) => !known.has(fingerprint(news)))?.why;
}

/** What an entry tells the agent, if it could be a reason to write. The same news a second time is none. */
function newsIn(entry: Entry): { why: string; told: unknown } | undefined {
  const reviewer = { why: 'A reviewer has had a say since.', told: entry.id };
  switch (entry.kind) {
    case 'reviewer-note':
      return reviewer;
    case 'review-closed':
      return ['edit', 'send_back'].includes(entry.data.decision?.decision ?? '') ? reviewer : undefined;
    case 'message':
      return { why: 'The flow has moved on since.', told: [entry.data.message.payload, entry.data.feedback] };
    case 'call-result': {
      const result = entry.data;
      if (!result.ok || result.actionId || result.proposed || result.merged || BUILT_IN_TOOLS.includes(result.name))
        return undefined;
      return {
        why: `"${result.name}" has shown something new since.`,
        told: [result.name, result.input, result.output],
      };
    }
    default:
      return undefined;
  }
}

export const KEY_IS_USED = 'The business key is used already. Approving makes a second write with that key.';

export function repeatOf({ policy }: Ledger, earlier: KeyHolder, why = ''): Repeat {
  const repeated = isKept(earlier)
    ? `This may repeat a write with the same business key, applied at ${earlier.appliedAt.toISOString()}. Its record has been removed.`
    : `This may repeat "${earlier.title}" of run ${earlier.runId}, which is ${earlier.status}.`;
  const message = `${repeated} ${why}`.trim();
  return {
    earlier,
    concern: { ...concern(policy, { code: 'earlier_write', message }), clearedBy: `write:${earlier.id}` },
  };
}

/** A duplicate gets the earlier write's receipt, once there is one that will stand. */
export function eventOfDuplicate(row: ActionRow, original: KeyHolder, note: WriteEvent['note']): WriteEvent {
  const { input, title } = row;
  const repeats = { is: 'repeats', input, title, duplicateOf: original.id, note } as const;
  if (isKept(original)) return repeats;
  const isBeingUndone = original.status === 'applied' && original.undoId !== null;
  if (stands(original) && !isBeingUndone) return { ...repeats, result: original.result };
  if (isSameBatch(original, row)) {
    // Each would wait for the other's turn.
    const error = failure('not_run', 'Another call of this turn or plan makes the same write.');
    return { is: 'denied', input, title, error, note };
  }
  return { is: 'key-taken', input, title, holderId: original.id };
}

/** A model that has been overruled tends to try again: with its own input, the reviewer's, or a part of either. */
export async function overruledBefore({ ledger: { tx, policy }, run, row }: Arrival): Promise<Repeat[]> {
  const repeats: Repeat[] = [];
  // Each try of an outside agent is a run of its own.
  const runIds = run.callHash ? await overruledCalls(tx, run) : tx.overruled ? [run.id] : [];
  if (runIds.length === 0) return repeats;
  for (const review of await overrulings(tx, runIds, row)) {
    const { id, topic, role, title, decisions } = review;
    const last = decisions.at(-1);
    if (!last || topic.on !== 'action' || topic.actionId === row.id) continue;
    const { decision, input: edited, reason } = last.body;
    const isEqual = [review.input, edited].some((earlier) => isSame(earlier, row.input));
    // Only a later turn can be an answer to the decision. Work that is sent back is meant to be varied.
    const isLater = review.runId !== row.runId || comesAfter(row, review);
    // So is what the user has said no to, and they are asked again anyway.
    const isVaried = isLater && decision !== 'send_back' && !personIn(role) && isVariation(review.input, row.input);
    if (!(isEqual || isVaried) || (review.runId !== row.runId && (review.closedAt ?? tx.now) > row.createdAt)) continue;
    const deed = { edit: `changed "${title}" to ${asText(edited)}`, reject: `rejected "${title}"` }[decision as string];
    const message = clip(
      `${last.by} has already ${deed ?? `sent "${title}" back`}${reason ? `: ${reason}` : '.'}`,
      1000,
    );
    const asked = {
      ...concern(policy, { code: 'earlier_decision', message }, role),
      ...termsAfter(review),
      clearedBy: `review:${id}`,
    };
    repeats.push({ earlier: await getAction(tx, topic.actionId), concern: asked });
  }
  return repeats;
}

/** The approvals of an interrupted write that people gave after the user's last message, on the state that still holds. */
export async function approvalsThatStand({ tx }: Ledger, interrupted: ActionRow, asked: Inspection): Promise<string[]> {
  const isUnchanged = isSame([judgedInput(asked), asked.before], [judgedInput(interrupted), interrupted.before]);
  if (interrupted.cleared.length === 0 || !isUnchanged) return [];
  const kinds: EntryKind[] = ['user-message', 'review-opened', 'review-approved', 'review-closed'];
  const entries = await readKnownTo(tx, tx.runId, interrupted.strand, kinds);
  const lastMessage = entries.findLastIndex(({ kind }) => kind === 'user-message');
  const begunEarly = ofKind(entries.slice(0, lastMessage), 'review-approved').map(({ data }) => data.id);
  const isItsOwn = (entry: Entry): boolean =>
    (['strand', 'visit', 'turn', 'call'] as const).every((field) => entry[field] === interrupted[field]);
  return ofKind(entries.slice(lastMessage), 'review-closed').flatMap((closed) => {
    const { id, by } = closed.data;
    if (!by || !isItsOwn(closed) || begunEarly.includes(id)) return [];
    const clears = ofKind(entries, 'review-opened').find(({ data }) => data.id === id)?.data.clears ?? [];
    const standing = clears.filter((clearance) => interrupted.cleared.includes(clearance));
    // If the approval was an edit, the agent has now asked for just that.
    return standing.length > 0 ? [...standing, `review:${id}`] : [];
  });
}
