// The last check of an email, which cannot be taken back. The verifier before it is a model, and can be wrong too.
import type { Guard } from 'belay-agents';
import { dollars } from '../money.ts';
import { shop } from '../shop/client.ts';
import { Order } from '../shop/records.ts';
import { ticketOf } from '../ticket.ts';
import { amountsIn, orderIdsIn, wordsIn } from './words.ts';
import { askSupport, isEdit } from './writes.ts';

/** It names only the customer's orders, and only amounts that the shop has refunded on them. */
export const emailIsTrue: Guard<{ body: string }, unknown> = async (call) => {
  const [ids, amounts] = [orderIdsIn(call.input.body), amountsIn(call.input.body)];
  if (isEdit(call) || ids.length + amounts.length === 0) return true;
  try {
    const own = await shop.orders(ticketOf(call).from, call);
    const foreign = ids.find((id) => !own.some((order) => order.id === id));
    if (foreign) return askSupport(`The email names order ${foreign}, which is not the customer's.`);
    const refunds = amounts.length > 0 ? (await Promise.all(ids.map(shop.refunds))).flat() : [];
    const unpaid = amounts.find((cents) => !refunds.some(({ amountCents }) => amountCents === cents));
    return unpaid === undefined || askSupport(`The email names ${dollars(unpaid)}, and the shop has no such refund.`);
  } catch {
    // A guard that keeps throwing denies, and an outage of the shop must not leave the customer with no answer.
    return askSupport("The customer's orders could not be read.");
  }
};

/** An email that is true can still be about something else, or be no answer at all. */
export const emailAnswers: Guard<{ body: string }, unknown> = (call) => {
  const hasRead = call.evidence.some(({ value }) => [value].flat().some((item) => Order.safeParse(item).success));
  if (isEdit(call) || !hasRead) return true;
  const named = orderIdsIn(call.input.body);
  const asked = wordsIn(call)
    .map(orderIdsIn)
    .find((ids) => ids.length > 0);
  const lacking = asked?.find((id) => !named.includes(id));
  if (lacking) return askSupport(`The email says nothing of order ${lacking}.`);
  return named.length > 0 || askSupport('The email names no order.');
};
