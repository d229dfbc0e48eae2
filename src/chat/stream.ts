// One of the assistant's messages, in the AI SDK's UI message stream protocol.

import type { UnderlyingSource } from 'node:stream/web';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '../api/client.ts';
import type { Run } from '../api/resources.ts';
import { BelayError } from '../errors/errors.ts';
import { limits } from '../limits.ts';
import { SECOND_MS } from '../time/duration.ts';
import { withTimeLimit } from '../time/time-limit.ts';
import type { ChatMetadata, ChatPart, Conversation } from './messages.ts';

type Chunk = { type: string } & Record<string, unknown>;

/** A part as the page has it. */
export interface HeldPart {
  type: string;
  toolCallId?: string;
  state?: string;
}

export interface Streamed {
  client: Client;
  conversation: Conversation;
  read: (run: Run) => Promise<Conversation>;
  /** Which of the conversation's exchanges. */
  at: number;
  /** What the page keeps of the answer, when it goes on after a confirmation. Any other stream starts from nothing. */
  held: HeldPart[];
}

const RECONNECT_MS = 250;
/** Proxies close a connection that stays silent. */
const KEEP_ALIVE_MS = 15 * SECOND_MS;

/** What a stream queues for its reader before it waits. */
const QUEUED_CHARS = 64 * 1024;

/** By run. The API bounds the streams of all chats together. */
const openStreams = new Map<string, number>();

/** It ends when the run waits or closes. A reader who leaves or stalls ends the stream, and never the run. */
export function streamAnswer(streamed: Streamed): Response {
  const { runId } = streamed.conversation.state;
  const count = (change: number): void => {
    const open = (openStreams.get(runId) ?? 0) + change;
    if (open > 0) openStreams.set(runId, open);
    else openStreams.delete(runId);
  };
  if ((openStreams.get(runId) ?? 0) >= limits.streamsPerChat) {
    throw new BelayError('unavailable', `This chat has its limit of ${limits.streamsPerChat} open streams.`);
  }
  count(1);
  const left = new AbortController();
  let onPull = (): void => {};
  const source: UnderlyingSource<string> = {
    start(controller: ReadableStreamDefaultController<string>) {
      const write = (text: string): unknown => left.signal.aborted || controller.enqueue(text);
      const keepAlive = setInterval(() => write(':\n\n'), KEEP_ALIVE_MS);
      const send = (chunk: Chunk): unknown => write(`data: ${JSON.stringify(chunk)}\n\n`);
      async function room(): Promise<void> {
        if ((controller.desiredSize ?? 0) > 0) return;
        const limit = { label: 'The reader', ms: limits.streamStallMs, signal: left.signal };
        await withTimeLimit(limit, () => new Promise<void>((resolve) => (onPull = resolve))).catch((error: unknown) => {
          left.abort();
          controller.error(error);
          throw error;
        });
      }
      void sendAnswer(streamed, { send, room }, left.signal)
        .catch(() => send({ type: 'error', errorText: 'The connection to the assistant was lost.' }))
        .finally(() => {
          count(-1);
          clearInterval(keepAlive);
          write('data: [DONE]\n\n');
          if (!left.signal.aborted) controller.close();
        });
    },
    pull: () => onPull(),
    cancel: () => left.abort(),
  };
  const body = new ReadableStream<string>(source, { highWaterMark: QUEUED_CHARS, size: (text) => text.length });
  return new Response(body.pipeThrough(new TextEncoderStream()), {
    headers: {
      'content-type': 'text/event-stream',
      'cache-control': 'no-store',
      'x-vercel-ai-ui-message-stream': 'v1',
      'x-accel-buffering': 'no',
    },
  });
}

interface Reader {
  send(this: void, chunk: Chunk): unknown;
  /** Resolves once it can take more, and throws if it has stalled. */
  room(this: void): Promise<void>;
}

async function sendAnswer(streamed: Streamed, { send, room }: Reader, signal: AbortSignal): Promise<void> {
  const { at } = streamed;
  let { held } = streamed;
  let sent: ChatMetadata | undefined;
  send({ type: 'start', messageId: streamed.conversation.exchanges[at]?.answer.id });
  for await (const { exchanges, state } of changesOf(streamed, signal)) {
    const isLast = at === exchanges.length - 1;
    const parts = exchanges[at]?.answer.parts ?? [];
    const metadata = isLast ? state : { ...state, draft: '' };
    // First, so that a draft has gone by the time that its reply is there.
    if (JSON.stringify(metadata) !== JSON.stringify(sent))
      send({ type: 'message-metadata', messageMetadata: metadata });
    chunksBetween(held, parts).forEach(send);
    [held, sent] = [parts, metadata];
    if (state.status !== 'running' || !isLast) break;
    await room();
  }
  // The run's own error is for its operators.
  send(sent?.status === 'failed' ? { type: 'error', errorText: 'The assistant could not go on.' } : { type: 'finish' });
}

/** The conversation as it stands, and again after each change. It waits for an API that is restarting. */
async function* changesOf({ client, conversation, read }: Streamed, signal: AbortSignal): AsyncGenerator<Conversation> {
  const { runId } = conversation.state;
  yield conversation;
  for (let downSince = Infinity; !signal.aborted; await sleep(RECONNECT_MS)) {
    const ended = new Set<string>();
    let draft = '';
    try {
      for await (const event of client.runs.replies(runId, { signal })) {
        if (event.type === 'text') draft += event.text;
        if (event.type === 'reset' || event.type === 'reply') draft = '';
        if (event.type === 'reply') ended.add(event.id);
        if (event.type === 'run') conversation = await read(event.run);
        if (event.type === 'reply' && !conversation.replyIds.includes(event.id)) {
          conversation = await read(await client.runs.get(runId));
        }
        // Until the events have caught up with the journal, their text is that of a reply which is shown already.
        const isNews = conversation.state.status === 'running' && conversation.replyIds.every((id) => ended.has(id));
        yield { ...conversation, state: { ...conversation.state, draft: isNews ? draft : '' } };
        downSince = Infinity;
      }
    } catch (error) {
      downSince = Math.min(downSince, Date.now());
      const isOutage = error instanceof BelayError && error.code === 'unavailable';
      if (!isOutage || Date.now() - downSince > limits.chatOutageMs) throw error;
    }
  }
}

/** Parts are only ever added, and a confirmation is settled once. */
function chunksBetween(held: HeldPart[], parts: ChatPart[]): Chunk[] {
  let textsHeld = held.filter(({ type }) => type === 'text').length;
  return parts.flatMap((part, index): Chunk[] => {
    if (part.type === 'text') {
      if (textsHeld-- > 0) return [];
      const id = String(index);
      const start = { type: 'text-start', id, providerMetadata: part.providerMetadata };
      return [start, { type: 'text-delta', id, delta: part.text }, { type: 'text-end', id }];
    }
    if (part.type !== 'tool-confirm') return [];
    const { toolCallId, state, input, output, providerExecuted } = part;
    const had = held.find((other) => other.toolCallId === toolCallId);
    const asking = [
      { type: 'tool-input-available', toolCallId, toolName: 'confirm', input, providerExecuted },
      // No chunk tells of an answer, and a part with an output may not have a request that lacks one.
      ...(state === 'output-available' ? [] : [{ type: 'tool-approval-request', toolCallId, approvalId: toolCallId }]),
    ];
    const isSettledNow = state !== 'approval-requested' && had?.state !== state;
    return [...(had ? [] : asking), ...(isSettledNow ? [{ type: `tool-${state}`, toolCallId, output }] : [])];
  });
}
