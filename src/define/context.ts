import type { Json } from '../values/json.ts';

/** The person or system that a run works for. */
export interface Actor {
  id: string;
  roles: string[];
  tenant?: string;
  attributes?: Record<string, unknown>;
}

/** What a callback is told about its run. */
export interface RunContext {
  runId: string;
  actor: Actor;
  /** What the run is about, such as a case id, if it was started with one. */
  subject: string | undefined;
  runInput: unknown;
}

export interface CallContext extends RunContext {
  /** Aborts at the time-out. Pass it to your I/O. */
  signal: AbortSignal;
}

export type Awaitable<T> = T | PromiseLike<T>;

/** Something that a run has been told or has seen. What one agent tells another is not evidence. */
export interface Evidence {
  /** Its id in the journal. */
  entry: string;
  /**
   * `input`: the run's input. `user` and `reviewer`: what they wrote, or the input as a reviewer edited it.
   * `reply`: what an agent said to the user.
   * `tool`: a read that succeeded. `action`: a write that was applied. `event`: the payload that ended a `to.wait`.
   */
  kind: 'input' | 'user' | 'reviewer' | 'reply' | 'tool' | 'action' | 'event';
  /** Of the event, or of the tool or action, with the `input` that it was given. */
  name?: string;
  input?: Json;
  value: Json;
  /** Its tool or action is `trusted`. */
  trusted?: boolean;
  /** When it was journalled, or for a cached result when it was read. */
  at: Date;
}
