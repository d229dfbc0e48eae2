// Belay's callers in a soak. Each sends a request again until it is answered, as a careful client would.
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '../../src/api/client.ts';
import { hasEnded } from '../../src/api/outside.ts';
import { BelayError } from '../../src/errors/errors.ts';
import type { Job } from './plan.ts';
import type { Payment } from './record.ts';

const POLL_MS = 1500;

export function isOutage(error: unknown): boolean {
  return error instanceof BelayError && ['unavailable', 'call_timeout'].includes(error.code);
}

export class Callers {
  readonly #signal: AbortSignal;
  /** One for each outside caller that has asked, and has no outcome yet. */
  readonly #lives = new Set<AbortController>();

  constructor(signal: AbortSignal) {
    this.#signal = signal;
  }

  async carryOut(client: Client, job: Job): Promise<void> {
    const runId = job.kind === 'outside' ? await this.#callFromOutside(client, job) : await this.#runFlow(client, job);
    if (job.meddling !== 'undo' || job.payments.every(({ wanted }) => wanted === 'no')) return;
    await this.#persist(() => client.runs.undo(runId, { idempotencyKey: `undo-${job.id}` }));
  }

  /** False if no outside caller is waiting. */
  killCaller(): boolean {
    const [life] = this.#lives;
    life?.abort();
    return life !== undefined && this.#lives.delete(life);
  }

  async #runFlow(client: Client, { id, kind, meddling, afterMs, ...job }: Job): Promise<string> {
    const payments = job.payments.map(({ action, account, amount }): Payment => ({ action, account, amount }));
    const input = kind === 'event' ? id : kind === 'agent' ? payments[0] : payments;
    await this.#persist(() => client.runs.start({ id, flow: kind, input }));
    await sleep(afterMs);
    if (kind === 'event') await this.#persist(() => client.events.send({ id, name: id, payload: payments[0] }));
    if (meddling.startsWith('cancel'))
      await this.#persist(() => client.runs.cancel(id, { undo: meddling === 'cancel with undo' }));
    if (meddling === 'message') {
      await this.#persist(() => client.runs.send(id, { id, text: 'Any news?' })).catch((error: unknown) => {
        if (!(error instanceof BelayError && error.code === 'run_closed')) throw error;
      });
    }
    for (;;) {
      const { closedAt, status, error } = await this.#persist(() => client.runs.get(id));
      if (status === 'failed') throw new Error(`Its run has failed: ${error?.message}`);
      if (closedAt) return id;
      await sleep(POLL_MS, undefined, { signal: this.#signal });
    }
  }

  /** A caller that dies forgets its key, its conversation and its write's id, and asks again from the start. */
  async #callFromOutside(client: Client, { id, payments }: Job): Promise<string> {
    const { action: name, account, amount } = payments[0] as Payment;
    for (;;) {
      const life = new AbortController();
      const died = new Promise<undefined>((resolve) => life.signal.addEventListener('abort', () => resolve(undefined)));
      const call = { agent: 'outside', name, input: { account, amount }, subject: id, conversation: randomUUID() };
      const idempotencyKey = randomUUID();
      const work = async (): Promise<string> => {
        let write = await this.#persist(() => client.actions.propose(call, { idempotencyKey }), life.signal);
        while (!hasEnded(write)) {
          await sleep(POLL_MS);
          write = await this.#persist(() => client.actions.get(write.id), life.signal);
        }
        // A duplicate owns no undo.
        const { duplicateOf } = write;
        return (duplicateOf ? await this.#persist(() => client.actions.get(duplicateOf)) : write).runId;
      };
      this.#lives.add(life);
      const runId = await Promise.race([died, work()]).finally(() => this.#lives.delete(life));
      if (runId) return runId;
    }
  }

  async #persist<Answer>(request: () => Promise<Answer>, life?: AbortSignal): Promise<Answer> {
    for (;;) {
      this.#signal.throwIfAborted();
      life?.throwIfAborted();
      try {
        return await request();
      } catch (error) {
        if (!isOutage(error)) throw error;
        await sleep(POLL_MS);
      }
    }
  }
}
