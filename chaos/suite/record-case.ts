// Makes a case of a stored run: its input, what people and the outside answered, and what came of it.
import { EVERY_ROLE } from '../../policies/permissions.ts';
import type { Policy } from '../../policies/policy.ts';
import { type Held, Screen } from '../../policies/visibility/screen.ts';
import { turnKey } from '../../runtime/invoke/invoke.ts';
import type { ScriptedEvent } from '../../src/api/events.ts';
import type { ActionRecord, Review } from '../../src/api/resources.ts';
import type { Catalog } from '../../src/define/catalog.ts';
import { agentOf } from '../../src/define/steps.ts';
import type { Failure } from '../../src/errors/errors.ts';
import { type ModelReply, textWithFiles } from '../../src/record/entries.ts';
import type { RecordedCall } from '../../src/record/recording.ts';
import { fingerprint, type Json } from '../../src/values/json.ts';
import type { Played } from '../drill/play.ts';
import { entriesOf, type Traced } from '../drill/trace.ts';
import { textIn } from '../faults/replies.ts';
import { denialsOf, interventionOf, writesOf } from './facts.ts';

export type Stored = Pick<Played, 'run' | 'reviews' | 'trace'>;

/** These come from the call itself. Any other is Belay's own answer, which a replay has to reach by itself. */
const FROM_OUTSIDE = [
  'refused',
  'hidden',
  'call_failed',
  'call_timeout',
  'result_invalid',
  'too_large',
  'outcome_unknown',
];

/** A case file is read by everyone who can read the repository, whatever the token that fetched the run may see. */
export function withoutHidden(stored: Stored, policy: Policy, roles = stored.run.actor.roles): Stored {
  const { run, trace } = stored;
  const reads = entriesOf(trace, 'call-result').flatMap(({ data }): Held[] =>
    data.ok && !data.actionId && !data.proposed && !data.merged ? [{ name: data.name, result: data.output }] : [],
  );
  const held = [...run.actions, ...reads].filter(({ name }) => policy.data.has(name));
  const actor = { ...run.actor, roles: roles.filter((role) => role !== EVERY_ROLE) };
  const viewer = { actor, runInput: run.input, subject: run.subject ?? null };
  const screen = new Screen(policy, viewer, { held, redactsText: true });
  return { run: screen.show(run), reviews: screen.show(stored.reviews), trace: screen.show(trace) };
}

export function caseOf(stored: Stored, catalog: Catalog, name: string): object {
  const { run, reviews, trace } = stored;
  // As it was sent. The run's own input has been through its schema.
  const input = entriesOf(trace, 'message')[0]?.data.input ?? run.input;
  const asked = reviews.filter((review) => review.kind !== 'audit' && !wasGotOver(review));
  const [decisions, replies] = [
    asked.flatMap(scriptOf),
    entriesOf(trace, 'user-message').map(({ data }) => textWithFiles(data)),
  ];
  const events = entriesOf(trace).flatMap(({ kind, data }): ScriptedEvent[] => {
    if (kind === 'event') return [{ name: data.event, payload: data.payload }];
    return kind === 'timeout' ? [{ name: data.event, timedOut: true }] : [];
  });
  // In a replay no other run holds its business key.
  const writes = [...writesOf(stored), ...run.actions.filter(({ status }) => status === 'duplicate')];
  const undone = writes.filter(({ status }) => status === 'undone').map(({ name: action }) => action);
  const isUndoneLater = run.status === 'completed' && undone.length > 0;
  const firstNames = (happened: { names: string[] }[]): string[] => [
    ...new Set(happened.flatMap(({ names }) => names.slice(0, 1))),
  ];
  return {
    ...{ name, class: 'abnormal', flow: run.flow, input, actor: run.actor, subject: run.subject },
    ...(run.readOnly && { readOnly: true }),
    ...(decisions.length > 0 && { reviews: decisions }),
    ...(replies.length > 0 && { replies }),
    ...(events.length > 0 && { events }),
    expect: {
      status: run.status,
      writes: writes.map(({ name: action, input }) => ({ [action]: input })),
      ...(undone.length > 0 && !isUndoneLater && { undone }),
      denials: firstNames(denialsOf(stored)),
      reviews: firstNames(asked.filter(({ status }) => status !== 'superseded').map(interventionOf)),
    },
    recorded: [...callsIn(stored, catalog), ...snapshotsIn(stored, catalog)],
  };
}

/** A replay has the reply that the model gave in the end, so it never asks. A tool's failure is replayed as it was. */
function wasGotOver({ kind, decisions, outage }: Review): boolean {
  return kind === 'escalation' && decisions.at(-1)?.decision === 'retry' && !outage?.name;
}

function scriptOf(review: Review): object[] {
  const on = review.action ?? review.kind;
  const { status, otherwise: decision = 'reject', approvals } = review;
  // A deadline approves however many people have.
  if (status === 'expired')
    return Array.from({ length: decision === 'approve' ? approvals : 1 }, () => ({ on, decision }));
  return review.decisions.map(({ decision, input, output, reason }) => ({ on, decision, input, output, reason }));
}

function callsIn({ run, trace }: Stored, catalog: Catalog): RecordedCall[] {
  const calls = new Map<string, RecordedCall>();
  for (const entry of entriesOf(trace)) {
    // The last word on a turn or on a write stands, so a replay skips the failures that were got over.
    if (entry.kind === 'model-reply' || entry.kind === 'model-failure') {
      const step = stepAt(trace, entry);
      const name = agentOf(catalog.step(run, step))?.name ?? step;
      const answer = entry.kind === 'model-reply' ? { result: replyOf(entry.data) } : errorOf(entry.data.error);
      calls.set(turnKey(entry), { kind: 'model', name, at: turnKey(entry), ...answer });
    }
    if (entry.kind === 'call-result' && catalog.find(run.flow, 'tool', entry.data.name)) {
      const { name, input } = entry.data;
      const answer = entry.data.ok ? { result: entry.data.output } : fromOutside(entry.data.error);
      if (answer) calls.set(entry.id, { kind: 'read', name, at: turnKey(entry), input, ...answer });
    }
    if (entry.kind === 'action') {
      const write = writeIn(entry, run.actions);
      if (write) calls.set(entry.data.id, write);
    }
  }
  return [...calls.values()];
}

function stepAt(trace: Stored['trace'], { strand, visit }: Traced): string {
  return (
    entriesOf(trace, 'message').find((opening) => opening.strand === strand && opening.visit === visit)?.data.message
      .to ?? ''
  );
}

function writeIn({ data }: Traced<'action'>, actions: ActionRecord[]): RecordedCall | undefined {
  const { id, kind, name, status, error } = data;
  const row = actions.find((action) => action.id === id);
  const call = { kind, name, input: row?.input };
  if (status === 'applied' || status === 'duplicate') return { ...call, result: row?.result ?? data.result ?? null };
  return error && (status === 'refused' || status === 'unknown') ? { ...call, ...errorOf(error) } : undefined;
}

/** A review holds the state for the input as it was proposed, and the ledger the one for a reviewer's edit. */
function snapshotsIn({ run, reviews }: Stored, catalog: Catalog): RecordedCall[] {
  const approvals = reviews.flatMap(({ kind, action: name, input, before }) =>
    kind === 'approval' && name ? [{ name, input, before, error: undefined }] : [],
  );
  const snapshots = [...approvals, ...run.actions].flatMap(({ name, input, before, error }): RecordedCall[] => {
    if (!catalog.find(run.flow, 'action', name)?.spec.snapshot) return [];
    return [
      {
        kind: 'snapshot',
        name,
        input,
        ...((before === undefined && fromOutside(error)) || { result: before ?? null }),
      },
    ];
  });
  return [...new Map(snapshots.map((call) => [fingerprint([call.name, call.input]), call])).values()];
}

function fromOutside(error: Failure | undefined): Pick<RecordedCall, 'error'> | undefined {
  return error && FROM_OUTSIDE.includes(error.code) ? errorOf(error) : undefined;
}

function errorOf({ code, message }: Failure): Pick<RecordedCall, 'error'> {
  return { error: { code, message } };
}

function replyOf({ parts, finishReason }: ModelReply): Json {
  const text = textIn(parts);
  const calls = parts.flatMap((part) =>
    part.type === 'tool-call' ? [{ call: part.name, input: readable(part.arguments) }] : [],
  );
  const isUsual = finishReason === (calls.length > 0 ? 'tool-calls' : 'stop');
  return { ...(text && { text }), ...(calls.length > 0 && { calls }), ...(!isUsual && { finishReason }) };
}

/** As data, unless that would change what the model wrote. */
function readable(written: string): Json {
  try {
    const value = JSON.parse(written) as Json;
    const bare = (text: string): string => text.replace(/\s/g, '');
    return typeof value === 'object' && bare(JSON.stringify(value)) === bare(written) ? value : written;
  } catch {
    return written;
  }
}
