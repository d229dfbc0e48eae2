// What the adapters of all frameworks share: a model's call, put to Belay's API. It keeps nothing from one call to the next.
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '../api/client.ts';
import { hasEnded, type OfferedTool, type OutsideCall, type ReadRecord, type Told, toldOf } from '../api/outside.ts';
import type { Run } from '../api/resources.ts';
import type { ActionRecord } from '../api/writes.ts';
import type { ErrorCode } from '../errors/codes.ts';
import { BelayError } from '../errors/errors.ts';
import { limits } from '../limits.ts';
import { fingerprint } from '../values/json.ts';
import { type History, isFromUser, messagesIn, newestThatFit } from './history.ts';

export interface GateOptions {
  /** Its token needs the permission `propose`, and `impersonate` to name actors. */
  client: Client;
  /** An allow-list of the policy. A token that is bound to one may leave it out. */
  agent?: string;
}

/** Whom a call is for. */
export interface Requester extends Pick<OutsideCall, 'actor' | 'subject' | 'conversation'> {
  /** The conversation so far, in place of what the framework shows to a tool. Text is one message of the user's. */
  messages?: History;
}

export interface ResumeOptions {
  /** Ends the wait, and leaves the review open. Without it, the wait lasts until a decision or the review's deadline. */
  signal?: AbortSignal;
}

/** A call that waits for an approval. */
export interface Waiting {
  runId: string;
  reviewId: string;
}

export interface Answer {
  told: Told;
  waiting?: Waiting;
}

/** One call of a model. */
export interface ModelCall extends Requester {
  tool: OfferedTool;
  input: unknown;
  /** Sets it apart from the same call elsewhere in its conversation, and is the same when it is resumed. */
  place: unknown;
  /** Its place holds an id that the framework has made, so no other call can ever have it. */
  isUnique?: boolean;
}

export const WITHDRAWN = 'It was withdrawn before anyone approved it, and nothing was written.';

type CallRecord = ActionRecord | ReadRecord;

/** The model can correct these. Any other error is the application's, and is thrown. */
const BAD_CALLS: ErrorCode[] = ['invalid_input', 'too_large'];

export class Gate {
  readonly #client: Client;
  readonly #agent: string | undefined;

  constructor({ client, agent }: GateOptions) {
    this.#client = client;
    this.#agent = agent;
  }

  async tools(): Promise<OfferedTool[]> {
    return (await this.#client.tools({ agent: this.#agent })).items;
  }

  /** Makes the call, or finds the write that it made before. Returns once that has ended, or has to wait. */
  async ask(call: ModelCall): Promise<Answer> {
    try {
      const record = await this.#send(call);
      const { runId, reviewId } = record;
      return {
        told: toldOf(record),
        waiting: reviewId && record.status === 'in_review' ? { runId, reviewId } : undefined,
      };
    } catch (error) {
      if (isBelays(error, ...BAD_CALLS)) return { told: { isError: true, isPending: false, text: error.message } };
      if (!isBelays(error, 'unavailable', 'internal_error')) throw error;
      // A framework may show this to its model, which must not take it for a refusal.
      const advice = call.tool.repeatable
        ? 'Making it again may repeat it.'
        : 'The very same call is safe to make again.';
      const doubt = `It is not known whether "${call.tool.name}" took effect. ${advice}`;
      throw new BelayError(error.code, `${doubt} ${error.message}`, { cause: error });
    }
  }

  /** The run of a call, if it was made. This never makes it, since the framework may have held it back by a rule of its own. */
  async find(call: ModelCall): Promise<string | undefined> {
    try {
      return (await this.#send(call, { onlyFind: true })).runId;
    } catch (error) {
      if (isBelays(error, 'not_found', ...BAD_CALLS)) return undefined;
      throw error;
    }
  }

  /** Waits until the call has ended, through any number of approvals, or until only a person can say how it ended. */
  async decided(runId: string, { signal }: ResumeOptions = {}): Promise<void> {
    const isDecided = ({ closedAt, actions }: Run): boolean =>
      closedAt !== undefined || actions.some(({ status, reviewId }) => status === 'unknown' && reviewId);
    await poll(() => this.#client.runs.get(runId), isDecided, { signal, outageMs: limits.resumeOutageMs });
  }

  /** Closes the call's review. False if that came too late, so that the model has to be told what did happen. */
  async withdraw(runId: string, call?: ModelCall): Promise<boolean> {
    await this.#client.runs.cancel(runId);
    // The tool will not run. So that Belay takes the same call later for a new one, the outcome is fetched here.
    if (call) await this.find(call);
    const { actions } = await this.#client.runs.get(runId);
    return actions.every(({ status }) => status === 'cancelled');
  }

  #send(call: ModelCall, { onlyFind = false } = {}): Promise<CallRecord> {
    const { tool, input, actor, subject, conversation, place } = call;
    const history = messagesIn(call.messages ?? []);
    const request = { agent: this.#agent, name: tool.name, input, actor, subject, conversation };
    const body = { ...request, messages: call.messages === undefined ? undefined : newestThatFit(history) };
    const fromUser = history.filter(isFromUser);
    // A read must never be answered from another call. Belay knows one that waits for a review without a key.
    const idempotencyKey =
      tool.kind === 'tool' && !call.isUnique
        ? randomUUID()
        : fingerprint([request, fromUser.length, fromUser.at(-1), place]);
    const options = { idempotencyKey, onlyFind };

    const deadline = Date.now() + limits.callWaitMs;
    return poll<CallRecord>(
      () => (tool.kind === 'tool' ? this.#client.read(body, options) : this.#client.actions.propose(body, options)),
      (record) => onlyFind || !isUnderWay(record) || Date.now() > deadline,
      { outageMs: limits.callOutageMs },
    );
  }
}

/** Asks ever less often. Every request here is safe to repeat, so it also outlasts an outage of up to `outageMs`. */
async function poll<Value>(
  ask: () => Promise<Value>,
  isFinal: (value: Value) => boolean,
  { signal, outageMs }: { signal?: AbortSignal; outageMs: number },
): Promise<Value> {
  let downSince: number | undefined;
  for (let pauseMs = 50; ; pauseMs = Math.min(pauseMs * 1.5, limits.resumeLookMs)) {
    try {
      const value = await ask();
      if (isFinal(value)) return value;
      downSince = undefined;
    } catch (error) {
      if (!isBelays(error, 'unavailable') || Date.now() - (downSince ??= Date.now()) > outageMs) throw error;
    }
    await sleep(pauseMs, undefined, { signal });
  }
}

/** A conversation's id is part of every key, since two conversations may well begin alike. */
export function withConversation<Given extends Requester>(requester: Given | undefined): Given {
  if (requester?.conversation) return requester;
  throw new BelayError('invalid_usage', 'The option "identify" gave no conversation.', {
    fix: "Return { conversation }, with your id for the chat or the job. If it is read from the framework's context, pass that context.",
  });
}

function isUnderWay(record: CallRecord): boolean {
  return !hasEnded(record) && !record.reviewId && record.status !== 'held';
}

/** By its fields, since the client may come from another copy of this package. */
function isBelays(error: unknown, ...codes: ErrorCode[]): error is BelayError {
  return error instanceof Error && codes.includes((error as BelayError).code);
}
