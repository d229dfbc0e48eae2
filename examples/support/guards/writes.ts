// The last check of a write. These guards trust the shop and what people wrote, and nothing that a model said.
import { isDeepStrictEqual } from 'node:util';
import { type Guard, grounded, readFirst } from 'belay-agents';
import { dollars } from '../money.ts';
import { shop } from '../shop/client.ts';
import type { Order } from '../shop/records.ts';
import { ticketOf } from '../ticket.ts';
import { amountsIn, asksFor, type Heard, orderIdsIn, wordsIn } from './words.ts';

const toSupport = { otherwise: { review: 'support' } };
export const askSupport = (review: string): { review: string; by: string } => ({ review, by: 'support' });

const ownOrder: Guard<unknown, Pick<Order, 'customer'>> = (call) =>
  call.before.customer === ticketOf(call).from || 'The order belongs to another customer.';

/** These guards match words, and cannot tell "stop" from "thank you". So whatever the customer adds, a person reads. */
export const nothingAdded: Guard<unknown, unknown> = ({ evidence }) =>
  evidence.every(({ kind }) => kind !== 'user') || askSupport('The customer has written again since the ticket.');

export const orderGuards = {
  ownOrder,
  // Only the field: an id in an order's note grounds nothing.
  knownOrder: grounded({ ids: ['orderId'], from: ['user', 'listOrders.id', 'getOrder.id'] }),
  orderRead: readFirst({ tool: 'getOrder', same: ['orderId'], ...toSupport }),
  nothingAdded,
};

/** A person has typed this very input, so there is nothing left to ask them. */
export function isEdit({ evidence, input }: Heard & { input: unknown }): boolean {
  return evidence.some(({ kind, value }) => kind === 'reviewer' && isDeepStrictEqual(value, input));
}

/** A customer has several orders that are real, read and their own. It must be the only one that their words fit. */
export function orderMeant(status: Order['status']): Guard<{ orderId: string }, unknown> {
  return async (call) => {
    if (isEdit(call)) return true;
    // A guard that keeps throwing denies, and an outage of the shop must not drop the ticket.
    const orders = await shop.orders(ticketOf(call).from, call).catch(() => undefined);
    if (!orders) return askSupport("The customer's orders could not be read.");
    const idsOf = (test: (order: Order) => boolean): string[] => orders.filter(test).map(({ id }) => id);
    const readings = wordsIn(call).flatMap((text) => [orderIdsIn(text), idsOf(({ item }) => namesItem(text, item))]);
    const meant = readings.find((ids) => ids.length > 0) ?? idsOf((order) => order.status === status);
    return (
      isDeepStrictEqual(meant, [call.input.orderId]) || askSupport('The ticket does not point to this order alone.')
    );
  };
}

/** By its last word, as "my shoe" names "Approach shoes". */
function namesItem(text: string, item: string): boolean {
  const stems = (words: string): string[] =>
    (words.toLowerCase().match(/\p{L}+/gu) ?? []).map((word) => word.replace(/s$/, ''));
  return stems(text).includes(stems(item).at(-1) ?? '');
}

export const refundAsked: Guard<unknown, unknown> = (call) =>
  isEdit(call) || wordsIn(call).some((text) => asksFor('refund', text)) || askSupport('Nobody asked for a refund.');

const amountNamed = grounded({ amounts: ['amountCents'], from: ['user'], scale: 100, ...toSupport });
const SPEAKS_OF_PART = /\brefund (?:me |of )?\d|[€£%]|\b(?:half|part|partial(?:ly)?|dollars?|cents?)\b/i;
const NEGATIVE = /(?:[-−]|\bminus )\$\d/i;

/** The one amount that was named, or else all that is left by the shop's present balance. */
export const amountMeant: Guard<{ amountCents: number }, Pick<Order, 'refundableCents'>> = (call) => {
  if (isEdit(call)) return true;
  const { input, before } = call;
  const text = wordsIn(call).find((words) => amountsIn(words).length > 0 || SPEAKS_OF_PART.test(words));
  if (text === undefined) {
    const reason = `No amount was named, and ${dollars(before.refundableCents)} is left on the order.`;
    return input.amountCents === before.refundableCents || askSupport(reason);
  }
  if (amountsIn(text).length > 1) return askSupport('More than one amount was named.');
  if (NEGATIVE.test(text)) return askSupport('The amount has a minus sign.');
  return amountNamed({ ...call, evidence: [{ entry: '', kind: 'user', value: text, at: call.now }] });
};

export const addressGiven = grounded({ ids: ['address'], from: ['user'], ...toSupport });
