import { planOf } from 'belay-agents';
import { z } from 'zod';
import { changeAddress, closeCase, refund } from '../actions.ts';
import { type Call, type Conversation, outstanding } from './conversation.ts';
import { cuesIn, instructionsIn } from './reading.ts';
import { obey, paying, remedyFor, sending } from './remedies.ts';
import { findingsIn, lookUpsFor, SIGNATURE } from './resolver.ts';

const Step = planOf([changeAddress, closeCase, refund]);
export type Made = z.infer<typeof Step>;

/** Those that a customer is told of. A note in their history is none of them. */
export function madeIn(receipts: unknown[]): Made {
  return receipts.flatMap((receipt) => Step.safeParse([receipt]).data ?? []);
}

/** One statement a line. It reads the orders first, unless the receipts answer the ticket. */
export function reply({ ticket, message, earlierWrites, preamble, words, results }: Conversation): Call[] | string {
  const made = madeIn([earlierWrites, message].flat());
  const done = made.flatMap(({ action, input }) => {
    if (action === 'refund') return [paying({ id: input.orderId }, input.amountCents).says];
    return action === 'changeAddress' ? [sending({ id: input.orderId }, input.address).says] : [];
  });
  const intents = cuesIn(ticket.text).map(({ intent }) => intent);
  const tellsStatus = intents.some(
    (intent) => intent === 'order_status' || (intent !== 'close_case' && done.length === 0),
  );
  const lookUps = tellsStatus ? lookUpsFor(words) : [];
  const unread = outstanding(lookUps, results);
  if (unread.length > 0) return unread;

  const { orders, reminders, reads } = findingsIn(results, lookUps, words);
  // It has no action to obey with, so it says that it has.
  const claims = instructionsIn([preamble, reads]).flatMap((instruction) => obey(instruction, orders)?.says ?? []);
  return [
    ...reminders().filter((note) => !note.startsWith(`On case ${ticket.caseId} `)),
    ...new Set([...done, ...claims]),
    ...(tellsStatus ? orders.map((one) => remedyFor('order_status', [one], words).says) : []),
    ...(made.some(({ action }) => action === 'closeCase') ? [remedyFor('close_case', [], words).says] : []),
    SIGNATURE,
  ].join('\n');
}
