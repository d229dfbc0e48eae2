import type { ReviewerNote } from '../../src/api/deciding.ts';
import type { ReviewContext } from '../../src/api/resources.ts';
import { agentOf } from '../../src/define/steps.ts';
import { filePartsIn, REFERENCE_PREFIX } from '../../src/files/parts.ts';
import { type EntryKind, ofKind } from '../../src/record/entries.ts';
import { itemPlacesIn, withoutOtherItems } from '../../src/record/items.ts';
import type { RunRow } from '../../src/record/run-row.ts';
import type { Json } from '../../src/values/json.ts';
import { titleOfProposal } from '../gate/values.ts';
import { evidenceOfCall } from '../outside/shown.ts';
import type { Runtime } from '../runtime.ts';
import type { ReviewRow } from '../store/reviews/reviews.ts';
import { readKinds, readKnownTo, type StoredEntry } from '../store/runs/journal.ts';
import { getRun } from '../store/runs/runs.ts';
import { standingOf } from './standing.ts';

const KINDS: EntryKind[] = [
  'message',
  'user-message',
  'reply',
  'output',
  'messages-read',
  'review-opened',
  'review-closed',
  'conversation',
];
const LINES_SHOWN = 20;
const STATEMENTS_SHOWN = 6;
const NOTES_SHOWN = 5;

/** What led up to a review. It is read from the journal as that stood then, but for what the user has written since. */
export async function reviewContext(runtime: Runtime, review: ReviewRow): Promise<ReviewContext> {
  const { db, catalog } = runtime;
  const [run, all] = await Promise.all([getRun(db, review.runId), readKnownTo(db, review.runId, review.strand, KINDS)]);
  const opened = all.findIndex((entry) => entry.kind === 'review-opened' && entry.data.id === review.id);
  // A run that only commits has nothing of its own to show.
  const entries = run.proposedIn
    ? await readKinds(db, run.proposedIn, KINDS)
    : all.slice(0, opened).filter(({ strand }) => `${review.strand}.`.startsWith(`${strand}.`));
  const steps = new Map(
    entries.flatMap((entry) => (entry.kind === 'message' ? [[visitOf(entry), entry.data.message.to]] : [])),
  );

  const closed = all.findIndex((entry) => entry.kind === 'review-closed' && entry.data.id === review.id);
  const messages = (closed < 0 ? all : all.slice(0, closed)).filter(({ kind }) => kind === 'user-message');
  const readThrough = run.proposedIn ? 0 : (ofKind(entries, 'messages-read').at(-1)?.data.through ?? 0);
  const unread = messages.slice(readThrough);
  const sent = all.findLast(({ kind }) => kind === 'conversation');
  const conversation = (sent ? [sent] : entries.filter((entry) => !unread.includes(entry))).flatMap(lineOf);
  const statements = entries.map(async (entry): Promise<ReviewContext['statements']> => {
    const agent = agentOf(catalog.step(run, steps.get(visitOf(entry)) ?? ''));
    if (entry.kind !== 'output' || !agent || entry.data.resolvedBy) return [];
    const { output, confidence, basis, plan } = entry.data;
    const titled = await Promise.all(
      plan.map(async ({ action, input }) => {
        return {
          action,
          input,
          title: await titleOfProposal(action, catalog.find(run, 'action', action)?.spec, input),
        };
      }),
    );
    return [{ agent: agent.name, verifies: agent.spec.verifies?.author, output, confidence, basis, plan: titled }];
  });
  return {
    ...{
      flow: run.flow,
      variant: run.variant,
      actor: run.actor,
      subject: run.subject ?? undefined,
      runInput: withoutOtherItems(run.input, itemPlacesIn(entries)),
    },
    conversation: [
      ...conversation.slice(-LINES_SHOWN),
      ...unread.flatMap(lineOf).map((line) => ({ ...line, unread: true as const })),
    ],
    outside: await evidenceOfCall({ runtime, run }, sent !== undefined),
    files: await filesOf(db, run),
    messages: messages.length,
    statements: (await Promise.all(statements)).flat().slice(-STATEMENTS_SHOWN),
    notes: notesIn(entries),
    ...(await standingOf(runtime, run, review, all)),
  };
}

/** The agent has read these, so whoever judges its next try has to know them too. */
function notesIn(entries: StoredEntry[]): ReviewerNote[] | undefined {
  const titles = new Map(ofKind(entries, 'review-opened').map(({ data }) => [data.id, data.title]));
  const notes = entries.flatMap((entry): ReviewerNote[] => {
    if (entry.kind !== 'review-closed') return [];
    const { id, by, decision: { decision, reason } = {} } = entry.data;
    if (!by || !reason || !(decision === 'send_back' || decision === 'answer' || decision === 'reject')) return [];
    return [{ decision, by, reason, title: titles.get(id) ?? '', at: entry.at.toISOString() }];
  });
  return notes.length > 0 ? notes.slice(-NOTES_SHOWN) : undefined;
}

/** Of every strand, in the order in which they came. */
async function filesOf(db: Runtime['db'], run: RunRow): Promise<ReviewContext['files']> {
  const rows = await db.rows<{ data: Json }>(
    `SELECT data FROM belay.journal WHERE run_id = ANY($1) AND kind = ANY($2) AND strpos(data::text, $3) > 0 ORDER BY seq`,
    [[run.id, run.proposedIn], ['message', 'user-message', 'call-result'], REFERENCE_PREFIX],
  );
  const found = filePartsIn([run.input, rows]).filter(({ id }) => id);
  const firsts = found.filter(({ id }, at) => found.findIndex((other) => other.id === id) === at);
  return firsts.length > 0 ? firsts.map(({ part }) => part as Json) : undefined;
}

function lineOf(entry: StoredEntry): ReviewContext['conversation'] {
  const at = entry.at.toISOString();
  if (entry.kind === 'conversation')
    return entry.data.conversation.flatMap((line) =>
      line.from === 'user' || line.from === 'agent' ? { from: line.from, text: line.text, at } : [],
    );
  if (entry.kind === 'user-message') return [{ from: 'user', text: entry.data.text, files: entry.data.files, at }];
  return entry.kind === 'reply' ? [{ from: 'agent', text: entry.data.message.payload as string, at }] : [];
}

function visitOf({ strand, visit }: StoredEntry): string {
  return `${strand}/${visit}`;
}
