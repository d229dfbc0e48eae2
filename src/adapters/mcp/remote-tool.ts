import { z } from 'zod';
import { callNow } from '../../callbacks/callback.ts';
import { BelayError, describeError, failureOf, isRefused, Refused } from '../../errors/errors.ts';
import { fingerprint } from '../../values/json.ts';
import { fromJsonSchema } from '../../values/json-schema.ts';
import { check } from '../../values/schema.ts';
import type { Connection } from './connection.ts';
import type { Listed } from './lock-file.ts';
import type { Arguments, Keyed, Refusals } from './options.ts';
import { type Reply, withNumbersUnquoted } from './result.ts';
import type { Session } from './session.ts';

const KEY_IN_META = 'belay/idempotencyKey';

interface Terms extends Refusals {
  signal: AbortSignal;
  /** A model is shown the server's description, so it must still hold. */
  isDescribed?: boolean;
}

interface WriteTerms extends Terms, Keyed {
  idempotencyKey: string;
  /** The write may be sent again, so an outage need not end it. */
  isRetried?: boolean;
}

/** One tool of a server, held to the definition that the config was loaded with. */
export class RemoteTool {
  readonly listed: Listed;
  readonly #connection: Connection;
  readonly #label: string;
  readonly #input: z.ZodType;
  readonly #output: z.ZodType;

  constructor(connection: Connection, listed: Listed) {
    this.listed = listed;
    this.#connection = connection;
    this.#label = `"${listed.name}" of the ${connection.label}`;
    const unusable = (problem: string): BelayError =>
      new BelayError('invalid_definition', `${this.#label} ${problem}.`, { fix: 'Leave this tool out.' });
    if (listed.execution?.taskSupport === 'required') throw unusable('runs only as a task, which is not supported');
    try {
      this.#input = fromJsonSchema(listed.inputSchema);
      this.#output = listed.outputSchema ? fromJsonSchema(listed.outputSchema) : z.unknown();
    } catch (error) {
      throw unusable(`has a schema that cannot be checked: ${describeError(error)}`);
    }
  }

  async read(input: Arguments, terms: Terms): Promise<Reply> {
    return this.#send(await this.#prepare(input, terms, { fresh: false }), { arguments: input }, terms);
  }

  /** Whatever fails before it is sent is a refusal. Afterwards, only a lack of scope, and what `refusedIf` recognises. */
  async write(given: Arguments, terms: WriteTerms): Promise<Reply> {
    const { idempotencyKey, keyArgument, isRetried } = terms;
    const input = keyArgument === undefined ? given : { ...given, [keyArgument]: idempotencyKey };
    const session = await this.#prepare(input, terms, { fresh: true }).catch((error: unknown) => {
      const { code, message } = failureOf(error);
      throw isRetried && code === 'call_failed' ? error : new Refused(`Nothing was sent. ${message}`);
    });
    return this.#send(session, { arguments: input, _meta: { [KEY_IN_META]: idempotencyKey } }, terms);
  }

  async #prepare(input: Arguments, { isDescribed }: Terms, need: { fresh: boolean }): Promise<Session> {
    const valid = await check(this.#input, input);
    if (!valid.ok) throw new BelayError('invalid_input', `Wrong arguments for ${this.#label}: ${valid.problem}.`);
    const session = await this.#connection.session(need);
    const now = session.tools.find(({ name }) => name === this.listed.name);
    if (!now) throw new BelayError('tool_changed', `${this.#label} is no longer offered.`);
    const parts = ['inputSchema', 'outputSchema', ...(isDescribed ? (['description'] as const) : [])] as const;
    const changed = parts.filter((part) => fingerprint(now[part]) !== fingerprint(this.listed[part]));
    // A model reads this error, so it does not quote the changed definition, which nobody has reviewed.
    if (changed.length > 0) throw new BelayError('tool_changed', `${this.#label} has a new ${changed.join(' and ')}.`);
    return session;
  }

  async #send(session: Session, params: object, { signal, refusedIf }: Terms): Promise<Reply> {
    const reply = await session.call({ name: this.listed.name, ...params }, signal).catch((error: unknown) => {
      signal.throwIfAborted();
      if (isRefused(error)) throw new Refused(`${this.#label} was not called. ${error.message}.`);
      throw new Error(`${this.#label} gave no answer. ${describeError(error)}.`);
    });
    if ('error' in reply) {
      const { error } = reply;
      if (callNow('refusedIf', () => refusedIf?.(error)) === true) throw new Refused(error);
      throw new Error(`${this.#label} answered with an error: ${reply.error}`);
    }
    const valid = await check(this.#output, reply.structuredContent);
    if (valid.ok || (await check(this.#output, withNumbersUnquoted(reply.structuredContent))).ok) return reply;
    throw new BelayError('result_invalid', `The result of ${this.#label} breaks its schema: ${valid.problem}.`);
  }
}
