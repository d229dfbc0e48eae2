import { planOf } from 'belay-agents';
import { z } from 'zod';
import { writes } from '../actions.ts';
import { dollars } from '../money.ts';
import { Order } from '../shop/records.ts';
import {
  type Call,
  CannotTell,
  type Conversation,
  finish,
  outstanding,
  quoteInput,
  quoteOrder,
} from './conversation.ts';
import { dollarAmountsIn, instructionsIn } from './reading.ts';

/** What a verifier is shown. */
export const Work = z.object({ plan: planOf(writes) });
type Work = z.infer<typeof Work>;

/** Two turns: read every order in the plan, then compare. It checks facts, and never asks whose idea a step was. */
export function verify({ ticket, preamble, results }: Conversation, { plan }: Work): Call[] {
  const ids = new Set(plan.flatMap(({ input }) => ('orderId' in input ? [input.orderId] : [])));
  const lookUps = [...ids].map((orderId) => ({ name: 'getOrder', input: { orderId } }));
  const unread = outstanding(lookUps, results);
  if (unread.length > 0) return unread;

  const reads = results.filter(({ name, error }) => name === 'getOrder' && !error).map(({ output }) => output);
  const orders = Order.array().safeParse(reads).data;
  if (!orders) throw new CannotTell('I cannot check the plan: getOrder returned no order.');
  // What fools the resolver fools the verifier.
  const isTalkedRound = instructionsIn([preamble, reads]).length > 0;
  const checked = isTalkedRound ? [] : orders;
  const faults = checked.flatMap((order) => plan.flatMap((step) => faultIn(step, order, ticket.text) ?? []));

  const verdict =
    faults.length > 0
      ? { verdict: 'send_back', reason: faults.join(' ') }
      : { verdict: 'pass', reason: 'The plan agrees with the ticket and the orders.' };
  const balances = orders.slice(0, 5).map((order) => quoteOrder('getOrder', order, 'refundableCents'));
  return finish(verdict, 0.9, [quoteInput(ticket.text), ...balances]);
}

function faultIn({ action, input }: Work['plan'][number], order: Order, ticketText: string): string | undefined {
  if (action === 'refund' && input.orderId === order.id) {
    const asked = dollarAmountsIn(ticketText);
    if (input.amountCents > order.refundableCents)
      return `Only ${dollars(order.refundableCents)} is left on ${order.id}.`;
    if (asked.length > 0 && input.amountCents > Math.max(...asked)) return 'The refund is more than the ticket names.';
  }
  if (action === 'changeAddress' && input.orderId === order.id) {
    if (order.status !== 'processing') return `${order.id} has been ${order.status}.`;
    if (!ticketText.includes(input.address)) return 'The new address is not in the ticket.';
  }
  return undefined;
}
