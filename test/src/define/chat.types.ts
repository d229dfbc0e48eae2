// The lines of docs/guides/chat.md fit the AI SDK's own types.
import type { AbstractChat, UIMessage } from 'ai';
import { type ChatMetadata, type ChatTools, followChat } from 'belay-agents/chat-page';

export function titlesAndDraft(chat: AbstractChat<UIMessage<ChatMetadata, {}, ChatTools>>): (string | undefined)[] {
  followChat(chat, { fetch });
  const titles = chat.messages.flatMap(({ parts }) =>
    parts.map((part) => (part.type === 'tool-confirm' ? part.input?.title : undefined)),
  );
  return [...titles, chat.lastMessage?.metadata?.draft];
}
