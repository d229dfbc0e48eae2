import { Chat, useChat } from '@ai-sdk/react';
import { lastAssistantMessageIsCompleteWithApprovalResponses, type UIDataTypes, type UIMessage } from 'ai';
import { type ChatMetadata, type ChatTools, followChat } from 'belay-agents/chat-page';
import type { FormEvent, ReactNode } from 'react';
import { createRoot } from 'react-dom/client';

type Message = UIMessage<ChatMetadata, UIDataTypes, ChatTools>;

// The address holds the chat's id, so a reload or a bookmark comes back to it.
const id = new URLSearchParams(location.search).get('chat') ?? crypto.randomUUID();
history.replaceState(null, '', `?chat=${encodeURIComponent(id)}`);

const chat = new Chat<Message>({ id, sendAutomaticallyWhen: lastAssistantMessageIsCompleteWithApprovalResponses });
followChat(chat);

function Claim(): ReactNode {
  const { messages, sendMessage, status, error } = useChat({ chat });
  const run = messages.at(-1)?.metadata;
  const isOver = run !== undefined && run.status !== 'running' && run.status !== 'waiting';

  function send(event: FormEvent<HTMLFormElement>): void {
    event.preventDefault();
    const form = event.currentTarget;
    const { text, photo } = form.elements as unknown as Record<'text' | 'photo', HTMLInputElement>;
    // Resetting the form empties its own list of files.
    const files = new DataTransfer();
    for (const file of photo.files ?? []) files.items.add(file);
    if (text.value.trim() === '' && files.files.length === 0) return;
    void sendMessage({ text: text.value, files: files.files });
    form.reset();
  }

  return (
    <main>
      <header>
        <h1>Report a claim</h1>
        <a href="/">Start another</a>
      </header>
      <div className="scroller" tabIndex={0}>
        <div role="log">
          <p className="bubble">What has happened to your car?</p>
          {messages.flatMap(({ id, role, parts }) =>
            parts.map((part, index) => <Part key={`${id}/${index}`} from={role} part={part} />),
          )}
          {run?.draft && <p className="bubble">{run.draft}</p>}
        </div>
      </div>
      {error && <p role="alert">{error.message}</p>}
      {run?.waitingFor === 'review' && <p role="status">A colleague is looking at your claim.</p>}
      {run?.waitingFor === 'event' ? (
        <AtTheGarage />
      ) : (
        !isOver && (
          <form className="row" onSubmit={send}>
            <input type="text" name="text" aria-label="Message" autoComplete="off" />
            <button type="submit" disabled={status === 'submitted' || status === 'streaming'}>
              Send
            </button>
            <input type="file" name="photo" aria-label="Photo" accept="image/png,image/jpeg,image/webp" />
          </form>
        )
      )}
    </main>
  );
}

function Part({ from, part }: { from: string; part: Message['parts'][number] }): ReactNode {
  if (part.type === 'text') return part.text && <p className={`bubble ${from}`}>{part.text}</p>;
  if (part.type === 'file') return <img className={from} src={part.url} alt={part.filename ?? 'Your photo'} />;
  if (part.type !== 'tool-confirm') return null;
  const answer = (approved: boolean) => () =>
    void chat.addToolApprovalResponse({ id: part.approval?.id ?? '', approved });
  return (
    <div className="bubble confirm">
      <strong>{part.input?.title}</strong>
      {part.state === 'approval-requested' ? (
        <div className="row">
          <button type="button" onClick={answer(true)}>
            Confirm
          </button>
          <button type="button" onClick={answer(false)}>
            Decline
          </button>
        </div>
      ) : (
        <span>{part.approval?.approved ? 'You confirmed this.' : 'Not confirmed.'}</span>
      )}
    </div>
  );
}

function AtTheGarage(): ReactNode {
  return (
    <div className="row">
      <p role="status">Your claim is paid. We will close it when the garage has finished.</p>
      <button type="button" onClick={() => void fetch(`/garage/${encodeURIComponent(id)}`, { method: 'POST' })}>
        Play the garage: report the repair
      </button>
    </div>
  );
}

createRoot(document.body).render(<Claim />);
