// A run as the AI SDK's UI messages. They are made from the journal alone, so every reading gives the same.
import { personRole } from '../api/person.ts';
import type { Run, RunStatus, TraceEntry, WaitingFor } from '../api/resources.ts';
import { filePartsIn } from '../files/parts.ts';
import type { Entry, EntryKind } from '../record/entries.ts';
import { isRecord } from '../values/json.ts';

/** Of the last of the assistant's messages. */
export interface ChatMetadata {
  runId: string;
  status: RunStatus;
  /** `confirmation`: the user is asked for one. */
  waitingFor: WaitingFor | 'confirmation' | null;
  /** The reply that is being written. It can be taken back, which a text part cannot. */
  draft: string;
}

/** For the third parameter of `UIMessage`. An output means that the user has agreed, and not that the write was made. */
export type ChatTools = { confirm: { input: { title: string }; output: 'confirmed' } };

export interface ConfirmPart {
  type: 'tool-confirm';
  toolCallId: string;
  state: 'approval-requested' | 'output-available' | 'output-denied';
  input: { title: string };
  output?: 'confirmed';
  approval: { id: string; approved?: boolean };
  providerExecuted: true;
}

export type ChatPart =
  | { type: 'text'; text: string; providerMetadata?: { belay: { step: string } } }
  | { type: 'file'; mediaType: string; filename?: string; url: string }
  | ConfirmPart;

export interface ChatMessage {
  id: string;
  role: 'user' | 'assistant';
  parts: ChatPart[];
  metadata?: ChatMetadata;
}

/** A message of the user's, and all that the run has said from there to the next. */
export interface Exchange {
  said: ChatMessage;
  answer: ChatMessage;
}

export interface Conversation {
  exchanges: Exchange[];
  /** The journal entries of its replies. */
  replyIds: string[];
  state: ChatMetadata;
}

export const CHAT_KINDS: EntryKind[] = [
  ...(['user-message', 'messages-read', 'reply', 'output', 'review-opened', 'review-closed'] as const),
  ...(['sleep', 'wait', 'event', 'timeout'] as const),
];

/** The run's input has no place for the id that the page gave it. */
export const FIRST_MESSAGE = 'first';

/** What the handler says itself: once the run has completed, and to a message that has to wait. */
export interface OwnWords {
  closing?: string;
  waiting: string;
}

/** A file's `url` is `files/` and its id. */
export function conversationOf(run: Run, trace: TraceEntry[], { closing, waiting }: OwnWords): Conversation {
  const exchanges: Exchange[] = [];
  const replyIds: string[] = [];
  const confirmations = new Map<string, ConfirmPart>();
  const add = (part: ChatPart): unknown => exchanges.at(-1)?.answer.parts.push(part);
  function begin(id: string, sent: unknown): void {
    const answer: ChatMessage = { id: `answer-${exchanges.length + 1}`, role: 'assistant', parts: [] };
    exchanges.push({ said: { id, role: 'user', parts: partsOf(sent) }, answer });
  }
  let lastWords: unknown;
  function reply(id: string, text: unknown, step?: string): void {
    if (typeof text !== 'string' || text === '') return;
    replyIds.push(id);
    lastWords = text;
    add({ type: 'text', text, ...(step && { providerMetadata: { belay: { step } } }) });
  }

  const puttingOff = puttingMessagesOff(trace);
  begin(FIRST_MESSAGE, run.input);
  for (const { id, kind, data, strand } of trace as unknown as Entry[]) {
    if (kind === 'user-message') begin(id.slice(id.indexOf(kind) + kind.length + 1), data);
    if (waiting && puttingOff.has(id)) add({ type: 'text', text: waiting });
    if (kind === 'reply' && strand === 'main') reply(id, data.message.payload, data.message.from);
    if (kind === 'output' && strand === 'main' && data.streamed) reply(id, data.output);
    if (kind === 'review-opened' && data.by === personRole(run.actor.id)) {
      const part: ConfirmPart = {
        ...{ type: 'tool-confirm', toolCallId: data.id, state: 'approval-requested', providerExecuted: true },
        ...{ input: { title: data.title }, approval: { id: data.id } },
      };
      confirmations.set(data.id, part);
      add(part);
    }
    const asked = kind === 'review-closed' && confirmations.get(data.id);
    if (asked) {
      const approved = data.decision?.decision === 'approve';
      const outcome = approved ? { state: 'output-available', output: 'confirmed' } : { state: 'output-denied' };
      Object.assign(asked, outcome, { approval: { id: data.id, approved } });
    }
  }
  // A conversation that the user has left ends on its last reply.
  if (closing && closing !== lastWords) add({ type: 'text', text: closing });

  // One branch may ask while another works, and a page sends no answer until its stream has ended.
  const asks = [...confirmations.values()].some(({ state }) => state === 'approval-requested');
  const standing = asks
    ? ({ status: 'waiting', waitingFor: 'confirmation' } as const)
    : { status: run.status, waitingFor: run.waitingFor ?? null };
  return { exchanges, replyIds, state: { runId: run.id, ...standing, draft: '' } };
}

/** The ids of the entries from which on a message lies unread until a wait or a sleep has ended. */
function puttingMessagesOff(trace: TraceEntry[]): Set<string> {
  const ids = new Set<string>();
  let [sent, dealtWith, awayUntil] = [0, 0, 0];
  for (const { id, kind, data, at } of trace as unknown as (Entry & { at: string })[]) {
    if (kind === 'user-message') sent = data.number;
    if (kind === 'messages-read') dealtWith = Math.max(dealtWith, data.through);
    if (kind === 'sleep') awayUntil = Date.parse(data.until);
    if (kind === 'wait') awayUntil = Infinity;
    if (kind === 'event' || kind === 'timeout') awayUntil = 0;
    if (sent <= dealtWith || Date.parse(at) >= awayUntil) continue;
    ids.add(id);
    dealtWith = sent;
  }
  return ids;
}

function partsOf(sent: unknown): ChatPart[] {
  const { text, files } = isRecord(sent) ? sent : {};
  const attached = filePartsIn(files).map(({ id, mediaType = '', part: { filename } }): ChatPart => {
    return { type: 'file', mediaType, url: `files/${id}`, ...(typeof filename === 'string' && { filename }) };
  });
  return typeof text === 'string' && text !== '' ? [...attached, { type: 'text', text }] : attached;
}

/** All of it, for a page that has just loaded. `address` is that of the chat. */
export function messagesOf({ exchanges, state }: Conversation, address: string): ChatMessage[] {
  return exchanges.flatMap(({ said, answer }, at) => {
    const parts = said.parts.map((part) => (part.type === 'file' ? { ...part, url: `${address}/${part.url}` } : part));
    const answers =
      at === exchanges.length - 1 ? [{ ...answer, metadata: state }] : answer.parts.length > 0 ? [answer] : [];
    return [{ ...said, parts }, ...answers];
  });
}
