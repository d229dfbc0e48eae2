import { AbstractChat, type UIMessage } from 'ai';

/** The AI SDK's own chat, with its state kept as `@ai-sdk/react` keeps it: each change makes a new list. */
export class TestChat extends AbstractChat<UIMessage> {
  /** The messages after each change. */
  readonly renders: UIMessage[][];

  constructor(options) {
    const renders = [[]];
    const state = {
      status: 'ready',
      error: undefined,
      get messages() {
        return renders.at(-1);
      },
      set messages(messages) {
        renders.push([...messages]);
      },
      pushMessage: (message) => (state.messages = [...state.messages, structuredClone(message)]),
      popMessage: () => (state.messages = state.messages.slice(0, -1)),
      replaceMessage: (index, message) => (state.messages = state.messages.with(index, structuredClone(message))),
      snapshot: (value) => structuredClone(value),
    };
    super({ ...options, state });
    this.renders = renders;
  }

  /** One line for each part. */
  get lines() {
    const shown = (part) => part.text ?? part.filename ?? `${part.input.title} (${part.state})`;
    return this.messages.flatMap(({ role, parts }) => parts.map((part) => `${role}: ${shown(part)}`));
  }

  get metadata() {
    return this.lastMessage?.metadata;
  }
}
