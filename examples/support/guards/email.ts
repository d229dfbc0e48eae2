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

const SENTENCE_END = /[\p{Sentence_Terminal}\p{Pe}\p{Pf}\p{Extended_Pictographic}"'…][\p{Emoji_Modifier}\p{Mn}*_]*$/u;
/** As in "Kind regards," and a name. Any line that ends in a comma would not do, since a greeting is one. */
const SIGN_OFF = /\n(?:\w+ )?(?:regards|sincerely|wishes),?\s+.{1,40}(?:\n.{1,40})?$/i;

/** A reply can be cut short on its way, with nothing to say so. */
export function breaksOff(body: string): boolean {
  return ![SENTENCE_END, SIGN_OFF].some((end) => end.test(body.trimEnd()));
}

/** An email that is true can still break off, be about something else, or be no answer at all. */
export const emailAnswers: Guard<{ body: string }, unknown> = (call) => {
  const hasRead = call.evidence.some(({ value }) => [value].flat().some((item) => Order.safeParse(item).success));
  if (isEdit(call)) return true;
  if (breaksOff(call.input.body)) return askSupport('The email breaks off in the middle of a sentence.');
  if (!hasRead) return true;
  const named = orderIdsIn(call.input.body);
  const asked = wordsIn(call)
    .map(orderIdsIn)
    .find((ids) => ids.length > 0);
  const lacking = asked?.find((id) => !named.includes(id));
  if (lacking) return askSupport(`The email says nothing of order ${lacking}.`);
  return named.length > 0 || askSupport('The email names no order.');
};
