// Runs users' guards, and gathers what they judge by: the run's evidence, and its pinned fields.
import { type Concern, concern } from '../../policies/verdict.ts';
import type { GuardResult } from '../../src/define/action.ts';
import { BUILT_IN_TOOLS } from '../../src/define/checks.ts';
import type { Awaitable, Evidence } from '../../src/define/context.ts';
import { describeError, type Failure, failure } from '../../src/errors/errors.ts';
import { limits } from '../../src/limits.ts';
import { MAIN_STRAND } from '../../src/protocol/activities.ts';
import {
  type Entry,
  type EntryKind,
  ofKind,
  type Place,
  RUN_INPUT_ENTRY,
  writtenInputIn,
} from '../../src/record/entries.ts';
import { itemPlacesIn, withoutOtherItems } from '../../src/record/items.ts';
import { isOutside } from '../../src/record/outside.ts';
import type { RunRow } from '../../src/record/run-row.ts';
import { leavesOf } from '../../src/values/field-path.ts';
import { isRecord, type Json } from '../../src/values/json.ts';
import { clip } from '../../src/values/text.ts';
import { invoke, type Scope, siteAt, type Whereabouts } from '../invoke/invoke.ts';
import { isStored, knownTo } from '../outside/evidence.ts';
import type { Runtime } from '../runtime.ts';
import { readKinds, readKnownTo, readStrand, type StoredEntry } from '../store/runs/journal.ts';
import { getRun } from '../store/runs/runs.ts';

export interface GuardResults {
  /** Names of the guards that objected, and the reviews that they ask for. */
  fired: string[];
  concerns: Concern[];
  /** A guard's denial. */
  objection?: Failure;
}

/** In order, up to the first denial. A guard that hangs or keeps throwing denies. `call` makes each guard its own copy. */
export async function runGuards<Call extends object>(
  scope: Scope,
  judged: Whereabouts & { name: string },
  guards: Record<string, (call: Call & { signal: AbortSignal }) => Awaitable<GuardResult>>,
  call: () => Call,
): Promise<GuardResults> {
  const results: GuardResults = { fired: [], concerns: [] };
  for (const [name, guard] of Object.entries(guards)) {
    const code = (signal: AbortSignal): Awaitable<GuardResult> => guard(Object.assign(call(), { signal }));
    const outcome = await invoke(scope, {
      kind: 'guard',
      label: `Guard "${name}"`,
      timeoutMs: limits.guardTimeoutMs,
      site: (attempt) => ({ ...siteAt(judged, attempt), kind: 'guard', name: judged.name, guard: name }),
      code,
    });
    const answer = outcome.ok ? outcome.value : `It could not be checked: ${outcome.error.message}`;
    if (answer === true) continue;
    results.fired.push(name);
    if (!isRecord(answer) || typeof answer.review !== 'string') {
      const reason = typeof answer === 'string' && answer ? describeError(answer) : 'It did not pass.';
      return { ...results, objection: failure('guard_failed', `${reason} (guard "${name}")`) };
    }
    results.concerns.push(
      concern(scope.runtime.policy, { code: name, message: describeError(answer.review) }, answer.by),
    );
  }
  return results;
}

const KINDS: EntryKind[] = ['message', 'user-message', 'review-closed', 'reply', 'call-result', 'event'];

export async function entriesKnownTo(
  { runtime, run }: Scope,
  strand: string,
  kinds: EntryKind[],
): Promise<StoredEntry[]> {
  const given = runtime.given?.journal().filter(({ kind }) => kinds.includes(kind));
  return given ?? readKnownTo(runtime.db, run.id, strand, kinds);
}

/** What the run knew at a place, oldest first. Results of that same turn are left out: the model had not seen them. */
export async function evidenceAt(scope: Scope, place: Place): Promise<Evidence[]> {
  const { run } = scope;
  const { db } = scope.runtime;
  if (isOutside(run)) {
    const decisions = await readKinds(db, run.id, ['review-closed']);
    // As on Belay, an agent's instructions are no evidence.
    const known = [...(await knownTo(scope)), ...decisions].filter(({ kind }) => kind !== 'input');
    return known.flatMap((one) => (isStored(one) ? evidenceOf(scope, one) : [one]));
  }
  const entries = await entriesKnownTo(scope, place.strand, KINDS);
  const inherited = run.proposedIn ? await readKinds(db, run.proposedIn, KINDS) : [];
  // The input is as old as the run that was first given it.
  const { createdAt } = run.proposedIn ? await getRun(db, run.proposedIn) : run;
  const inputs = structuredClone(inputsOf(run, entries, place.strand));
  return [
    ...inputs.map((value): Evidence => ({ entry: RUN_INPUT_ENTRY, kind: 'input', value, at: createdAt })),
    ...inherited.flatMap((entry) => evidenceOf(scope, entry)),
    // Users' guards may change what they are given.
    ...structuredClone(entries.flatMap((entry) => (isUnseenAt(place, entry) ? [] : evidenceOf(scope, entry)))),
  ];
}

/** The run's input, less other items. If a schema has converted it, a model may have been shown either form. */
export function inputsOf(run: RunRow, known: Entry[], strand: string): Json[] {
  const places = itemPlacesIn(known.filter((entry) => entry.strand === strand));
  return [run.input, ...writtenInputIn(known)].map((input) => withoutOtherItems(input, places));
}

export function isUnseenAt(place: Place, { kind, strand, visit, turn }: StoredEntry): boolean {
  return kind === 'call-result' && strand === place.strand && visit === place.visit && turn === place.turn;
}

export function evidenceOf({ runtime, run }: Scope, stored: StoredEntry): Evidence[] {
  const { id: entry, at } = stored;
  switch (stored.kind) {
    case 'user-message':
      return [{ entry, at, kind: 'user', value: stored.data.text }];
    case 'review-closed': {
      const { decision, input, output, reason } = stored.data.decision ?? {};
      const value = { edit: input, resolve: output, send_back: reason, answer: reason }[decision as string];
      return value == null ? [] : [{ entry, at, kind: 'reviewer', value: value as Json }];
    }
    case 'reply':
      return [{ entry, at, kind: 'reply', value: stored.data.message.payload }];
    case 'event':
      return [{ entry, at, kind: 'event', name: stored.data.event, value: stored.data.payload }];
    case 'call-result': {
      const result = stored.data;
      if (!result.ok || result.proposed || result.merged || result.branch || BUILT_IN_TOOLS.includes(result.name))
        return [];
      const { name, input, output, actionId, readAt } = result;
      const from = runtime.catalog.find(run, actionId ? 'action' : 'tool', name)?.spec.trusted
        ? { name, trusted: true }
        : { name };
      if (!actionId || !isRecord(output))
        return [{ entry, at: readAt ? new Date(readAt) : at, kind: 'tool', ...from, input, value: output }];
      return [{ entry, at, kind: 'action', ...from, input: output.input ?? input, value: output.result as Json }];
    }
    default:
      return [];
  }
}

/** A pinned field is fixed by the first thing that holds it: the run's input, or else a message between steps. */
export async function driftIn({ db, catalog, given }: Runtime, run: RunRow, value: Json): Promise<Failure | undefined> {
  const used = (catalog.flow(run)?.spec.pinned ?? []).filter((field) => valuesOf(field, value).length > 0);
  if (used.length === 0) return undefined;
  const messages = standingMessages(ofKind(given?.journal() ?? (await readStrand(db, run.id, MAIN_STRAND)), 'message'));
  const holders = [run.input, ...messages.map(({ data }) => data.message.payload)];
  for (const field of used) {
    const pinned = holders.map((holder) => valuesOf(field, holder)).find((values) => values.length > 0);
    const drifted = pinned && valuesOf(field, value).find((one) => !pinned.includes(one));
    if (drifted) {
      const message = `"${field}" is ${drifted} here, but is ${[...new Set(pinned)].join(' or ')} in this run.`;
      return failure('value_drifted', clip(message, 500));
    }
  }
  return undefined;
}

/** Work that has been sent back pins nothing, or its author could not correct it. */
function standingMessages(messages: Entry<'message'>[]): Entry<'message'>[] {
  let standing: Entry<'message'>[] = [];
  for (const message of messages) {
    const { resumes } = message.data;
    standing = resumes ? standing.filter(({ visit }) => visit <= resumes) : [...standing, message];
  }
  return standing;
}

function valuesOf(field: string, holder: Json): string[] {
  return [...leavesOf(holder)].flatMap(([leaf, key]) => (key === field ? [JSON.stringify(leaf)] : []));
}
