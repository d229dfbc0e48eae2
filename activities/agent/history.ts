// What an agent is told of the visits that took place without it.
import { BUILT_IN_TOOLS } from '../../src/define/checks.ts';
import { limits } from '../../src/limits.ts';
import { type CallResult, type Entry, ofKind, textWithFiles } from '../../src/record/entries.ts';
import { BUILT_IN_STEPS } from '../../src/record/message.ts';
import { asText, isRecord, type Json } from '../../src/values/json.ts';
import { messagesReadIn } from '../flow/strand.ts';
import { abridge } from './abridge.ts';

export interface Line {
  /** Of its journal entry. */
  id: string;
  from: 'user' | 'runtime';
  text(shownChars: number): string;
}

/**
 * The history that the flow chose for this visit. `shown` and `through`: how many of the user's messages need no showing,
 * before these lines and after them. The agent reads the rest when it starts.
 */
export function missedBy(
  entries: Entry[],
  opening: Entry<'message'>,
  shown: number,
): { lines: Line[]; through: number } {
  const { history = 'messages' } = opening.data;
  if (history === 'messages') return { lines: [], through: shown };
  const missed = visitsBefore(entries, opening);
  if (history === 'none') return { lines: [], through: Math.max(shown, messagesReadIn(missed)) };

  const steps = new Map(ofKind(missed, 'message').map(({ visit, data }) => [visit, data.message.to]));
  const userMessages = ofKind(entries, 'user-message');
  let through = shown;
  const lines = missed.flatMap((entry): Line[] => {
    const { id } = entry;
    const step = `"${steps.get(entry.visit)}"`;
    if (entry.kind === 'messages-read') {
      const read = userMessages.slice(through, entry.data.through);
      through += read.length;
      return read.map((sent) => ({ id: sent.id, from: 'user', text: () => textWithFiles(sent.data) }));
    }
    // As JSON, so that another's words cannot pass for the user's.
    if (entry.kind === 'reply') {
      return [
        { id, from: 'runtime', text: () => `${step} said to the user: ${JSON.stringify(entry.data.message.payload)}` },
      ];
    }
    if (history !== 'everything' || entry.kind !== 'call-result' || BUILT_IN_TOOLS.includes(entry.data.name)) return [];
    const { data } = entry;
    const text = (shownChars: number): string => {
      const quote = (value: Json): string => JSON.stringify(abridge(value, shownChars));
      const outcome = data.ok ? `got ${quote(data.output)}` : `it failed: ${quote(data.error.message)}`;
      return `${step} called ${JSON.stringify(data.name)} with ${quote(data.input)}, and ${outcome}`;
    };
    return [{ id, from: 'runtime', text }];
  });
  return { lines, through };
}

/** An agent's own turns say only that it proposed its writes. */
export function fateOfPlan(entries: Entry[], opening: Entry<'message'>): string[] {
  const { remembers } = opening.data;
  if (!remembers) return [];
  const receipts = receiptsBefore(entries, opening);
  if (receipts.length > 0) {
    const made = asText(abridge(receipts, limits.shownResultChars[0]));
    return [`Since your last turn, plans have made these writes and no others:\n${made}`];
  }
  const hadPlan = ofKind(entries, 'call-result').some(({ visit, data }) => visit === remembers && data.proposed);
  return hadPlan ? ['Nothing that you last proposed has been done.'] : [];
}

/** The writes that the message tells of, in the form in which they are recalled if it has to be left out. */
export function writesToldIn(entries: Entry[], opening: Entry<'message'>): CallResult[] {
  if (!opening.data.remembers && opening.data.message.kind !== 'done') return [];
  return receiptsBefore(entries, opening).flatMap((receipt) => {
    // A reviewer who resolves a plan's step can put anything in the place of its receipts.
    const { action: name, input, status, result } = (isRecord(receipt) ? receipt : {}) as Record<string, Json>;
    if (typeof name !== 'string' || status === 'cancelled') return [];
    return [{ name, input: input ?? null, durationMs: 0, ok: true, output: { result: result ?? null } }];
  });
}

/** The same for what a called agent has made. */
export function writesOfCalled({ writes }: CallResult): CallResult[] {
  return (writes?.made ?? []).map(({ action, title }) => ({
    ...{ name: action, input: title, durationMs: 0 },
    ...{ ok: true, output: null },
  }));
}

function receiptsBefore(entries: Entry[], opening: Entry<'message'>): Json[] {
  const missed = visitsBefore(entries, opening);
  const commits = ofKind(missed, 'message').filter(({ data }) => data.message.to === BUILT_IN_STEPS.commit);
  return ofKind(missed, 'output').flatMap(({ visit, data }) =>
    commits.some((commit) => commit.visit === visit) ? [data.output].flat() : [],
  );
}

function visitsBefore(entries: Entry[], { visit: present, data: { remembers = 0 } }: Entry<'message'>): Entry[] {
  return entries.filter(({ visit }) => visit > remembers && visit < present);
}
