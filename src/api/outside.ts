// What an agent that does not run on Belay sends, what it gets back, and how its model is told of that.
import type { Actor } from '../define/context.ts';
import type { Failure } from '../errors/errors.ts';
import type { Json } from '../values/json.ts';
import type { ActionRecord, ActionStatus } from './writes.ts';

export interface OutsideCall {
  /** An allow-list of the policy. Default: the one that the token is bound to, or the only one. */
  agent?: string;
  /** Of the tool or action. */
  name: string;
  input: unknown;
  /** Default: the caller. Naming one takes the permission `impersonate`. */
  actor?: Omit<Actor, 'roles'> & { roles?: string[] };
  subject?: string;
  /** Your id for the conversation. What its earlier calls returned is evidence for this one. */
  conversation?: string;
  /** The conversation so far, oldest first, as `{ role, content }` or in the format of your framework or provider. */
  messages?: readonly unknown[];
  /** From 0 to 1, for rules that read it. Default 0. */
  confidence?: number;
}

export interface OfferedTool {
  name: string;
  kind: 'tool' | 'action';
  description: string;
  /** JSON Schema. */
  inputSchema: Record<string, unknown>;
  /** Of an action. */
  undoable?: boolean;
  /** Of an action for which the same call twice is two writes. */
  repeatable?: true;
  /** Of a tool that runs code or commands, and so is not known to be harmless. */
  executes?: true;
}

export interface OfferedTools {
  agent: string;
  items: OfferedTool[];
}

export const READ_STATUSES = ['running', 'in_review', 'done', 'failed'] as const;

export interface ReadRecord {
  runId: string;
  status: (typeof READ_STATUSES)[number];
  result?: Json;
  /** Why it was not allowed, or did not succeed. */
  error?: Failure;
  reviewId?: string;
}

/** An outcome in words for a model. */
export interface Told {
  /** It has ended, and did not happen. */
  isError: boolean;
  /** It has not ended. */
  isPending: boolean;
  text: string;
  /** The receipt or the result, if there is one. `text` holds it too. */
  result?: Json;
}

const ASK_AGAIN = 'To learn the outcome, make the very same call again later. That is safe, and repeats nothing.';
const ASK_NO_MORE = 'Do not make the call again to learn the outcome, since that would do it a second time.';
const MADE_BEFORE = 'The same call was made earlier, and that write stands. This one would be a second write.';
const READ_FAILED = 'It failed. ';
const UNDER_WAY = 'It is under way, and is not done yet.';
const IN_REVIEW = "It has NOT been done yet: it waits for a person's approval. Tell the user so.";

const PENDING: Partial<Record<ActionStatus | ReadRecord['status'], string>> = {
  running: UNDER_WAY,
  proposed: UNDER_WAY,
  approved: UNDER_WAY,
  executing: UNDER_WAY,
  in_review: IN_REVIEW,
  held: 'It has been accepted, and is sent by itself after a short hold.',
  unknown:
    'It was sent, and it is not known yet whether it took effect. That is being checked. Do not try it another way.',
};

export function hasEnded({ status }: Pick<ActionRecord | ReadRecord, 'status'>): boolean {
  return PENDING[status] === undefined;
}

/** @internal What a model is to do about a call that has not ended. */
export function adviceOn({ repeatable }: { repeatable?: true }): string {
  return repeatable ? ASK_NO_MORE : ASK_AGAIN;
}

/** Whether a tool's result in a conversation is Belay's own word that there is none. */
export function isNotice(text: string): boolean {
  return text.includes(ASK_AGAIN) || text.startsWith(READ_FAILED);
}

/** Every way in tells a model the same, and only what the record says. */
export function toldOf(record: ActionRecord | ReadRecord): Told {
  const told = toldOfItself(record);
  // A model that only wanted to know how the first one ended must not conclude that it never happened.
  return 'input' in record && record.madeBefore ? { ...told, text: `${MADE_BEFORE} ${told.text}` } : told;
}

function toldOfItself(record: ActionRecord | ReadRecord): Told {
  const { status, result = null, error } = record;
  const pending = PENDING[status];
  if (pending)
    return { isError: false, isPending: true, text: `${pending} ${adviceOn('input' in record ? record : {})}` };
  const ended = (text: string): Told => ({ isError: false, isPending: false, text, result });
  const failed = (text: string): Told => ({ isError: true, isPending: false, text: text.trim() });
  const shown = typeof result === 'string' ? result : JSON.stringify(result);
  if (status === 'done') return ended(shown);
  if (!('input' in record)) return failed(READ_FAILED + (error?.message ?? ''));

  const edit = record.edited ? ` A reviewer changed its input to ${JSON.stringify(record.input)}.` : '';
  const receipt = result === null ? '' : ` Its result: ${shown}`;
  if (status === 'applied' || status === 'undo_failed') return ended(`It is done.${edit}${receipt}`);
  if (status === 'duplicate')
    return ended(`It is done. An earlier call did it, so it was not done again.${edit}${receipt}`);
  if (status === 'undone') return failed('It was done, and has been undone since.');
  return failed(`It was ${status}, and nothing was written. ${error?.message ?? ''}`);
}
