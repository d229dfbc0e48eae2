// What the proxy needs to know of a provider's API. Faults work on one form of request and reply, the AI SDK's, and
// each file in apis/ converts to that form and back.
import type { ModelRequest } from '../../src/models/model.ts';
import type { Part } from '../faults/replies.ts';

/** A reply is a list of events. One that is not streamed is a list of one: its body. */
export interface Api {
  name: 'chat' | 'responses' | 'messages';
  path: RegExp;
  /** Undefined for a body that is no request of this API, which is for the upstream to refuse. */
  readRequest(body: unknown): ModelCall | undefined;
  /** Undefined for what is no finished reply, such as a stream that holds an error. */
  readReply(events: unknown[], isStream: boolean): Reading | undefined;
  /** A reply with nothing in it, for a fault that answers without asking the upstream. */
  emptyReply(model: string, isStream: boolean): object[];
  error(failure: Failure): { body: object; headers: object };
  /** What ends a stream that fails after the events `sent`. */
  errorEvents(failure: Failure, sent: unknown[]): object[];
  /** What follows the last event of a stream that has not failed. */
  streamEnd?: string;
}

export interface ModelCall {
  model: string;
  isStream: boolean;
  request: ModelRequest;
  /** The same for every turn of a conversation. */
  opening: string;
  turn: number;
  /** Something that the proxy's user should be told of. */
  warning?: string;
  /** The body that sends the prompt of `request`. Undefined if the caller's own will do. */
  bodyFor(request: ModelRequest): object | undefined;
  /** Is told what the upstream answered, and what the caller gets. */
  remember?(answered: unknown[], delivered: unknown[]): void;
}

export interface Reply {
  content: Part[];
  finishReason?: string;
}

export interface Reading {
  reply: Reply;
  /** The upstream's events, with what a fault has made of the reply. Whatever it left alone is kept. */
  write(changed: Required<Reply>): object[];
}

export interface Failure {
  status: number;
  message: string;
  /** As OpenAI names it, such as `rate_limit_exceeded`. */
  code: string;
}
