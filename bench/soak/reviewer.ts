// A scripted stand-in for the people. It approves by the soak's intents, and settles doubt by looking at the bank.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Client, Decision, Review } from '../../src/api/client.ts';
import { BelayError, describeError } from '../../src/errors/errors.ts';
import { callBank, LATE_COMMIT_MS } from '../crash/bank-client.ts';
import { isOutage } from './jobs.ts';
import { count, type Intent, type Payment, type SoakRecord } from './record.ts';
import { WRITE_TIMEOUT_MS } from './workload.ts';

const LOOK_MS = 700;
/** A cancel or a message may close a review first, and a decision may be stored although its answer was lost. */
const RACES = ['already_decided', 'superseded', 'message_unread'];

interface Desk {
  client: Client;
  bankUrl: string;
  intents: Map<string, Intent>;
  record: Pick<SoakRecord, 'reviews' | 'surprises'>;
}

export async function review(desk: Desk, signal: AbortSignal): Promise<void> {
  const { client, record } = desk;
  const refused = new Set<string>();
  while (!signal.aborted) {
    const open = await client.reviews.list({ status: 'open', limit: 100 }).catch((error: unknown) => {
      if (!isOutage(error)) record.surprises.push(`The list of reviews was refused: ${describeError(error)}`);
    });
    for (const one of open?.items.filter(({ id }) => !refused.has(id)) ?? []) {
      try {
        const decision = await decisionOn(desk, one);
        if (!decision) continue;
        await client.reviews.decide(one.id, decision);
        count(record.reviews, `${one.kind} (${one.reasons[0]?.code}): ${decision.decision}`);
      } catch (error) {
        if (isOutage(error) || (error instanceof BelayError && RACES.includes(error.code))) continue;
        refused.add(one.id);
        record.surprises.push(`Review ${one.id} of run ${one.runId} could not be decided: ${describeError(error)}`);
      }
    }
    await sleep(LOOK_MS);
  }
}

/** Undefined if it is too early to say. */
async function decisionOn(desk: Desk, asked: Review): Promise<Decision | undefined> {
  if (asked.kind === 'approval') return approval(desk, asked);
  if (asked.kind === 'unknown_outcome') return outcome(desk, asked);
  if (asked.kind === 'audit') return { decision: 'correct' };
  return asked.allowedDecisions.includes('retry') ? { decision: 'retry' } : { decision: 'answer', reason: 'Go on.' };
}

/** It does not look for repeats: if Belay asks about one, it is paid, and the judge finds it. */
function approval({ intents }: Desk, { input }: Review): Decision {
  const { account, amount } = input as unknown as Payment;
  const intent = intents.get(account);
  if (!intent || intent.answer === 'reject') return { decision: 'reject', reason: 'It is not owed.' };
  intent.isApproved = true;
  if (amount === intent.finalAmount) return { decision: 'approve' };
  return { decision: 'edit', input: { account, amount: intent.finalAmount } };
}

async function outcome({ client, bankUrl }: Desk, { actionId = '', createdAt }: Review): Promise<Decision | undefined> {
  // Asked before the bank is, so that no request can still land after it has been found absent.
  const hasSettled = Date.now() - Date.parse(createdAt) > WRITE_TIMEOUT_MS + LATE_COMMIT_MS;
  const { kind, input } = await client.actions.get(actionId);
  const { account } = input as unknown as Payment;
  const { balance } = (await callBank(bankUrl, { do: 'balance', account })) as { balance: number };
  if (kind === 'write' ? balance > 0 : balance <= 0) return { decision: 'applied' };
  return hasSettled ? { decision: 'not_applied' } : undefined;
}
