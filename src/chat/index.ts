// The entry `belay-agents/chat`: what an application mounts for the AI SDK's `useChat` to talk to.
import { unescape } from 'node:querystring';
import { z } from 'zod';
import type { Client } from '../api/client.ts';
import { idSchema } from '../api/identity.ts';
import type { Run, TraceEntry } from '../api/resources.ts';
import type { Actor, Awaitable } from '../define/context.ts';
import type { ErrorCode } from '../errors/codes.ts';
import { BelayError } from '../errors/errors.ts';
import { PDF } from '../files/content.ts';
import { type FilePart, REFERENCE_PREFIX } from '../files/parts.ts';
import { limits } from '../limits.ts';
import { fingerprint } from '../values/json.ts';
import { check } from '../values/schema.ts';
import { cleanText } from '../values/text.ts';
import { CHAT_KINDS, type Conversation, conversationOf, FIRST_MESSAGE, messagesOf } from './messages.ts';
import { type HeldPart, streamAnswer } from './stream.ts';

export type { ChatMetadata, ChatTools } from './messages.ts';

export interface ChatOptions {
  /** A client whose token has the permissions `start` and `impersonate`. */
  client: Client;
  /** The name of the flow. Its input is the first message, as `{ text, files? }`. */
  flow: string;
  /**
   * Returns who has signed in to your application, who becomes the run's actor. If it returns `undefined`, the answer
   * is 401.
   */
  user: (request: Request) => Awaitable<Actor | undefined>;
  /** Gives a new chat's run more `input` fields and a `subject`. The default subject is the user's id. */
  start?: (chat: { id: string; user: Actor }) => Awaitable<{ input?: Record<string, unknown>; subject?: string }>;
  /** Returns what the user is told when the run completes. Default: the run's output, if that is text. */
  closing?: (run: Run) => string | undefined;
  /**
   * What the user is told if their message will not be read until a wait or a sleep ends. The default is in English,
   * and `''` says nothing.
   */
  waiting?: string;
}

const WAITING = 'Your message is saved. It will be read when your request goes on, which may take a while.';

/** The user can do something about these. Any other error is the application's, and is thrown. */
const REFUSALS: Partial<Record<ErrorCode, [status: number, words?: string]>> = {
  invalid_request: [422],
  invalid_input: [422],
  too_large: [413],
  not_found: [404, 'There is no such chat.'],
  id_conflict: [409, 'A message that has been sent cannot be changed.'],
  run_closed: [409, 'This conversation has ended.'],
  unavailable: [503, 'The assistant cannot be reached. Try again in a moment.'],
};

const READING = /^(.*\/([^/]+))\/(stream|messages|files\/[a-p]{32})$/;

/**
 * Makes a Fetch handler for a chat page. Route `POST` of your chat's path to it, and `GET` of everything below that.
 * Each chat is one run, and users cannot reach each other's chats, even with the same chat id.
 */
export function chatHandler(options: ChatOptions): (request: Request) => Promise<Response> {
  async function answer(request: Request): Promise<Response> {
    const user = await options.user(request);
    if (!user?.id) return inWords(401, 'Sign in first.');
    if (request.method === 'POST') {
      const { id, messages, messageId } = await bodyOf(request);
      const answered = messages.find((message) => message.id === messageId && message.role === 'assistant');
      return new ChatRun(options, user, id).take(answered ?? (messages.at(-1) as Sent), messages);
    }
    const [, address = '', id, what] = READING.exec(new URL(request.url).pathname) ?? [];
    if (request.method !== 'GET' || !id || !what) return inWords(404, 'There is no such route.');
    const chat = new ChatRun(options, user, unescape(id));
    if (what === 'stream') return chat.resume();
    return what === 'messages' ? chat.messages(address, request.headers.get('if-none-match')) : chat.file(what);
  }
  return (request) =>
    answer(request).catch((error: unknown) => {
      const refusal = error instanceof BelayError && REFUSALS[error.code];
      if (!refusal) throw error;
      return inWords(refusal[0], refusal[1] ?? error.message);
    });
}

const PRIVATE = { 'cache-control': 'no-store', 'x-content-type-options': 'nosniff' };

/** The AI SDK makes the body its error's message. */
function inWords(status: number, words: string): Response {
  return new Response(words, { status, headers: PRIVATE });
}

const sentPart = z.object({
  type: z.string(),
  ...z.object({ text: z.string(), mediaType: z.string(), filename: z.string(), url: z.string() }).partial().shape,
  ...z.object({ toolCallId: z.string(), state: z.string() }).partial().shape,
  approval: z.object({ id: z.string(), approved: z.boolean().optional() }).optional(),
});
const sentMessage = z.object({ id: idSchema, role: z.enum(['system', 'user', 'assistant']), parts: z.array(sentPart) });
const sentBody = z.object({ id: idSchema, messages: z.array(sentMessage).min(1), messageId: z.string().optional() });

type Sent = z.output<typeof sentMessage>;

async function bodyOf({ headers, body }: Request): Promise<z.output<typeof sentBody>> {
  // A form on another site cannot send this type, so it cannot confirm a write with the user's cookie.
  if (!/^application\/json\b/i.test(headers.get('content-type') ?? '')) {
    throw new BelayError('invalid_request', 'The content type must be application/json.');
  }
  const chunks: Uint8Array[] = [];
  let bytes = 0;
  for await (const chunk of (body ?? []) as AsyncIterable<Uint8Array>) {
    bytes += chunk.length;
    if (bytes > limits.chatRequestBytes)
      throw new BelayError('too_large', `The body is over the limit of ${limits.chatRequestBytes} bytes.`);
    chunks.push(chunk);
  }
  const parsed = await new Response(Buffer.concat(chunks)).json().catch(() => undefined);
  const valid = await check(sentBody, parsed, 'body');
  if (!valid.ok) throw new BelayError('invalid_request', valid.problem);
  return valid.value;
}

function textIn(parts: { type: string; text?: string }[]): string {
  return cleanText(parts.flatMap(({ type, text }) => (type === 'text' ? (text ?? []) : [])).join('\n'));
}

/** One user's chat. Of what the page sends, only a new message or an answer to a confirmation is believed. */
class ChatRun {
  readonly #options: ChatOptions;
  readonly #client: Client;
  readonly #user: Actor;
  readonly #id: string;
  readonly #runId: string;

  constructor(options: ChatOptions, user: Actor, id: string) {
    this.#options = options;
    this.#client = options.client;
    this.#user = user;
    this.#id = id;
    this.#runId = `chat-${fingerprint([options.flow, user.tenant, user.id, id]).replace(/[-_]/g, '').slice(0, 32)}`;
  }

  /** Safe to repeat. */
  async take(sent: Sent, all: Sent[]): Promise<Response> {
    if (sent.role === 'system') throw new BelayError('invalid_request', "The last message must be the user's.");
    if (sent.role === 'assistant') {
      await this.#confirm(sent);
      return this.#stream(({ exchanges }) => exchanges.findIndex(({ answer }) => answer.id === sent.id), sent.parts);
    }
    const id = await this.#say(sent, all);
    return this.#stream(({ exchanges }) => exchanges.findIndex(({ said }) => said.id === id));
  }

  async resume(): Promise<Response> {
    if (!(await this.#find())) return new Response(null, { status: 204, headers: PRIVATE });
    return this.#stream(({ exchanges }) => exchanges.length - 1);
  }

  async messages(address: string, known: string | null): Promise<Response> {
    const run = await this.#find();
    const headers = { ...PRIVATE, etag: `"${fingerprint(run)}"` };
    // A proxy that compresses marks it as weak.
    if (known?.endsWith(headers.etag)) return new Response(null, { status: 304, headers });
    return Response.json(run ? messagesOf(await this.#read(run), address) : [], { headers });
  }

  /** Only those that the user has sent. What a tool has returned may be for the staff. */
  async file(url: string): Promise<Response> {
    const { exchanges } = await this.#read(await this.#run());
    const isOwn = exchanges.some(({ said }) => said.parts.some((part) => part.type === 'file' && part.url === url));
    if (!isOwn) return inWords(404, 'There is no such file.');
    const reference: FilePart = { type: 'file', data: url.replace('files/', REFERENCE_PREFIX) };
    const { mediaType, bytes } = await this.#client.runs.file(this.#runId, reference);
    const disposition = mediaType === PDF ? 'attachment' : 'inline';
    return new Response(bytes, {
      headers: { ...PRIVATE, 'content-type': mediaType, 'content-disposition': disposition },
    });
  }

  /** Returns the id that the message has in the conversation. */
  async #say({ id, parts }: Sent, all: Sent[]): Promise<string> {
    const text = textIn(parts);
    const attached = parts.filter(({ type }) => type === 'file');
    const files = attached.map(
      ({ mediaType = '', filename, url = '' }): FilePart => ({ type: 'file', mediaType, filename, url }),
    );
    if (text.trim() === '' && files.length === 0) throw new BelayError('invalid_request', 'The message is empty.');
    const message = { text, ...(files.length > 0 && { files }) };

    const run = await this.#find();
    if (!run && (await this.#start(message))) return FIRST_MESSAGE;
    const { exchanges } = await this.#read(run ?? (await this.#run()));
    const earlier = exchanges.find(({ said }) => said.id === id)?.said;
    const isSame = (stored: { parts: { type: string; text?: string }[] } | undefined): boolean =>
      textIn(stored?.parts ?? []).trim() === text.trim() &&
      stored?.parts.filter(({ type }) => type === 'file').length === files.length;
    if (earlier && !isSame(earlier)) throw new BelayError('id_conflict', `Message ${id} was sent with another text.`);
    if (earlier) return id;
    // A page that has seen no answer is sending its first message again.
    const isFirstAgain = exchanges.length === 1 && all.every(({ role }) => role !== 'assistant');
    if (isFirstAgain && isSame(exchanges[0]?.said)) return FIRST_MESSAGE;
    await this.#client.runs.send(this.#runId, { id, ...message });
    return id;
  }

  /** False if another message has just started it. */
  async #start(message: { text: string; files?: FilePart[] }): Promise<boolean> {
    const actor = this.#user;
    const { input, subject = actor.id } = (await this.#options.start?.({ id: this.#id, user: actor })) ?? {};
    const run = { id: this.#runId, flow: this.#options.flow, input: { ...input, ...message }, actor, subject };
    return this.#client.runs.start(run).then(() => true, unless(['id_conflict'], false));
  }

  async #confirm({ parts }: Sent): Promise<void> {
    const { confirmations = [] } = await this.#run();
    for (const { state, approval } of parts) {
      const isAsked = confirmations.some(({ reviewId }) => reviewId === approval?.id);
      if (state !== 'approval-responded' || !approval || !isAsked) continue;
      const decision = { decision: approval.approved ? 'approve' : 'reject', onBehalfOf: this.#user.id } as const;
      // If it comes too late, the stream shows what stands.
      await this.#client.reviews
        .decide(approval.id, decision)
        .catch(unless(['already_decided', 'expired', 'superseded'], undefined));
    }
  }

  async #stream(find: (conversation: Conversation) => number, held: HeldPart[] = []): Promise<Response> {
    const conversation = await this.#read(await this.#run());
    const at = find(conversation);
    if (at < 0) throw new BelayError('invalid_request', 'That message is not part of this chat.');
    return streamAnswer({ client: this.#client, conversation, read: (run) => this.#read(run), at, held });
  }

  /** The journal is read after the run, so it holds all that was said before the run came to rest. */
  async #read(run: Run): Promise<Conversation> {
    const trace: TraceEntry[] = [];
    let after: string | undefined;
    do {
      const page = await this.#client.runs.trace(run.id, { after, kinds: CHAT_KINDS });
      trace.push(...page.items);
      after = page.next;
    } while (after);
    const { closing = ({ output }) => (typeof output === 'string' ? output : undefined), waiting = WAITING } =
      this.#options;
    return conversationOf(run, trace, { closing: run.status === 'completed' ? closing(run) : undefined, waiting });
  }

  #run(): Promise<Run> {
    return this.#client.runs.get(this.#runId);
  }

  #find(): Promise<Run | undefined> {
    return this.#run().catch(unless(['not_found'], undefined));
  }
}

/** For `catch`: these errors give the value, and any other is thrown on. */
function unless<Value>(codes: ErrorCode[], value: Value): (error: unknown) => Value {
  return (error) => {
    if (error instanceof BelayError && codes.includes(error.code)) return value;
    throw error;
  };
}
