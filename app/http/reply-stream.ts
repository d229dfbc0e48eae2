import type { Screen } from '../../policies/visibility/screen.ts';
import { screenAll, screenOf } from '../../runtime/runs/screening.ts';
import { type Draft, readDraft, readReplies, type StoredReply } from '../../runtime/store/runs/drafts.ts';
import type { Run } from '../../src/api/resources.ts';
import { fingerprint } from '../../src/values/json.ts';
import type { Call } from './endpoint.ts';
import { type Send, stream } from './streams.ts';

const REPLIES_AT_ONCE = 10;

export function streamReplies(call: Call, readRun: () => Promise<Run>): Response {
  const { runtime, caller, id, context } = call;
  const client = new ClientText(context.req.header('last-event-id'));
  let draft: Draft | undefined;
  let screen: Screen | undefined;
  let lastRun = '';

  function showDraft(send: Send): undefined {
    if (draft && screen) client.show(send, draft.step, screen.showDraft(draft.pieces.join('')));
    else client.reset(send);
  }

  return stream(call, { runId: id, withDraft: true }, async (send) => {
    let earlier = draft;
    // While one draft grows, no reply is stored and the run reads nothing that would change the screen.
    if (earlier) draft = await readDraft(runtime.db, id, earlier);
    if (earlier && draft?.key === earlier.key) return showDraft(send);

    // Read first and sent last, so that a client that sees the run stop has had every reply.
    const run = await readRun();
    for (;;) {
      // Before the replies, since a draft goes only once its reply is there.
      draft = await readDraft(runtime.db, id, draft);
      const replies = await readReplies(runtime.db, id, client.after, REPLIES_AT_ONCE);
      if (replies.length === 0) break;
      for (const reply of await screenAll(runtime, caller, replies, () => id)) client.finish(send, reply);
      // An erased run has no screen, so nothing of it was sent.
      if (client.after !== replies.at(-1)?.seq) return undefined;
      earlier = undefined;
      if (replies.length < REPLIES_AT_ONCE) continue;
      draft = undefined;
      return 'more';
    }
    if (earlier) client.reset(send);
    screen = draft && (await screenOf(runtime, caller, id));
    showDraft(send);
    // A draft means that the run is running, so the status that was read above is out of date.
    if (draft && run.status !== 'running') return undefined;
    if (fingerprint(run) !== lastRun) send({ type: 'run', run });
    lastRun = fingerprint(run);
    return undefined;
  });
}

const HASH_CHARS = 16;
const hashOf = (text: string): string => fingerprint(text).slice(0, HASH_CHARS);

/** Tracks the text that a client has received. Each event's id encodes it, so a client can resume on any server. */
class ClientText {
  /** The `seq` of the last reply. */
  after: string;
  #chars: number;
  #hash: string;

  constructor(lastEventId = '') {
    const [, after = '0', chars = '0', hash = hashOf('')] = /^(\d{1,18}):(\d{1,9}):([\w-]+)$/.exec(lastEventId) ?? [];
    this.after = after;
    this.#chars = Number(chars);
    this.#hash = hash;
  }

  /** Sends what the client lacks of `text`, after a reset if it holds something else. */
  show(send: Send, step: string, text: string): void {
    if (hashOf(text.slice(0, this.#chars)) !== this.#hash) this.reset(send);
    const rest = text.slice(this.#chars);
    if (rest) send({ type: 'text', step, text: rest }, this.#hold(text));
  }

  reset(send: Send): void {
    if (this.#chars > 0) send({ type: 'reset' }, this.#hold(''));
  }

  finish(send: Send, { seq, ...reply }: StoredReply): void {
    this.show(send, reply.step, reply.text);
    this.after = seq;
    send({ type: 'reply', ...reply }, this.#hold(''));
  }

  /** Returns the id of the event that leaves the client with this text. */
  #hold(text: string): string {
    this.#chars = text.length;
    this.#hash = hashOf(text);
    return [this.after, this.#chars, this.#hash].join(':');
  }
}
