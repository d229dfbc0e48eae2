// The entry `belay-agents/chat-page`. It runs in the browser, so it imports only types.
import type { ChatMessage, ChatMetadata } from './messages.ts';

export type { ChatMetadata, ChatTools } from './messages.ts';

/** What is used of the AI SDK's `Chat`, for any framework. */
export interface FollowedChat {
  readonly id: string;
  readonly status: string;
  messages: { role: string }[];
  resumeStream(): Promise<void>;
  clearError(): void;
}

export interface FollowOptions {
  /** Where the handler is mounted, as for the transport. Default `/api/chat`. */
  api?: string;
  /** How often an idle chat asks for news. Default 3,000. */
  everyMs?: number;
  /** For headers or credentials. */
  fetch?: (url: string, init: RequestInit) => Promise<Response>;
}

/**
 * Keeps a chat level with its run: it loads the messages, takes up a stream that was cut, and brings in what the run says
 * after a review or an event. Returns a function that stops it.
 */
export function followChat(chat: FollowedChat, options: FollowOptions = {}): () => void {
  const { api = '/api/chat', everyMs = 3000, fetch: ask = fetch } = options;
  const stopping = new AbortController();
  const { signal } = stopping;
  const isBusy = (): boolean => chat.status === 'submitted' || chat.status === 'streaming';
  let version: string | null = null;
  let status: ChatMetadata['status'] | undefined;

  async function catchUp(): Promise<void> {
    const before = JSON.stringify(chat.messages);
    // After an error, the page may differ from a run that has not changed.
    const known = chat.status === 'error' && status !== 'failed' ? null : version;
    const response = await ask(`${api}/${encodeURIComponent(chat.id)}/messages`, {
      headers: known ? { 'if-none-match': known } : {},
      signal,
    });
    if (response.status !== 200) return;
    const stored = (await response.json()) as ChatMessage[];
    // The user has gone on meanwhile, so this answer is out of date.
    if (signal.aborted || isBusy() || JSON.stringify(chat.messages) !== before) return;
    version = response.headers.get('etag');
    status = stored.at(-1)?.metadata?.status;

    // A message that could not be sent stays, with its error, for `regenerate()` to send again.
    const fromUser = (messages: { role: string }[]): number => messages.filter(({ role }) => role === 'user').length;
    const last = chat.messages.at(-1);
    const unsent = chat.status === 'error' && last?.role === 'user' && fromUser(chat.messages) > fromUser(stored);
    chat.messages = unsent ? [...stored, last] : stored;
    if (unsent) return;
    chat.clearError();
    // The stream of a failed run ends in its error.
    if (status === 'running' || status === 'failed') await chat.resumeStream();
    // `stop()` may have ended it early.
    if (status === 'running') version = null;
  }

  async function follow(): Promise<void> {
    while (!signal.aborted && !['completed', 'rejected', 'cancelled'].includes(status ?? '')) {
      // It is asked again in a moment, so a request that fails is no news.
      if (!isBusy()) await catchUp().catch(() => {});
      await new Promise((resolve) => setTimeout(resolve, everyMs));
    }
  }
  void follow();
  return () => stopping.abort();
}
