// Whether a write is what the customer agreed to. Words are matched, not understood, so these ask and never deny.
import { NOW, type PaymentMethod } from '../backend/records.ts';
import type { Booking } from '../backend/requests.ts';
import type { OwnedTrip, Sale } from '../snapshots.ts';
import { type Answer, dialogue, type Heard, saidBy } from './history.ts';

const ASKS_FOR_CHEAPEST = /\b(cheapest|least expensive|lowest (price|fare|cost))\b/i;
const OTHER_PREFERENCE =
  /\d\s?[ap]\.?m\b|\d:\d\d|\b(morning|noon|afternoon|evening|night|fastest|(second|next).cheapest)\b/i;
const AS_BEFORE =
  /\b(original(ly)?|same|previous(ly)?|on file)\b[^.!?\n]{0,30}\b(pay|card|method|used)|\b(card|method) on file\b/i;
const NO_BAGS = /(\b(no|not|zero|without)|n['’]t)( (?!insurance|but\b|and\b)\w+){0,5} (bag|luggage)\w*/gi;

/** Stands back if the customer has named something else that could explain the choice, such as a time of day. */
export function cheapestIfAsked({ before, evidence }: Heard & { before: Sale }): Answer {
  const wishes = saidBy('customer', evidence).join('\n');
  if (before.savingDollars === 0 || !ASKS_FOR_CHEAPEST.test(wishes) || OTHER_PREFERENCE.test(wishes)) return true;
  return { review: `The customer asked for the cheapest flights, and others cost $${before.savingDollars} less.` };
}

/** The customer chooses how to pay for a change. If they have not, only the method that paid for the trip will do. */
export function paymentChosen(paymentId: string, { user, reservation }: OwnedTrip, { evidence }: Heard): Answer {
  const method = user.payment_methods[paymentId];
  // The airline refuses it.
  if (!method) return true;
  const lines = dialogue(evidence);
  const wishes = saidBy('customer', evidence);
  const usable = Object.values(user.payment_methods).filter(({ source }) => source !== 'certificate');
  const isOriginal = reservation.payment_history.some(({ payment_id }) => payment_id === paymentId);
  // "My credit card" no longer means this one, once the customer has given the number of another.
  const hasRival = usable.some(
    (other) =>
      other.id !== method.id && other.source === method.source && wishes.some((text) => identifies(text, other)),
  );
  const meansIt = (text: string): boolean =>
    identifies(text, method) || (!hasRival && (namesKind(text, method) || (isOriginal && AS_BEFORE.test(text))));

  const choice = lines.findLastIndex(
    ({ speaker, text }) =>
      speaker === 'customer' && usable.some((one) => identifies(text, one) || namesKind(text, one)),
  );
  if (choice === -1) {
    return (
      isOriginal || lines.some(({ text }) => meansIt(text)) || { review: `The customer did not choose ${paymentId}.` }
    );
  }
  // What the agent listed before the choice does not count. What it offered afterwards does.
  const isChosen = wishes.some(meansIt) || lines.slice(choice).some(({ text }) => meansIt(text));
  return isChosen || { review: `The customer named another payment method than ${paymentId}.` };
}

/** By the number in its id, or a card's last four digits. */
function identifies(text: string, method: PaymentMethod): boolean {
  const numbers: string[] = text.match(/\d{4,}/g) ?? [];
  return numbers.some((number) => method.id.endsWith(number) || number === method.last_four);
}

function namesKind(text: string, { source }: PaymentMethod): boolean {
  return (source === 'credit_card' ? /credit.?card|visa|master.?card/i : /gift.?card/i).test(text);
}

/** Agents tend to fill the free allowance unasked. Checked bags cannot be taken off again. */
export function bagsWanted({ input, evidence }: Heard & { input: Booking }): Answer {
  const wishes = saidBy('customer', evidence).join('\n');
  const rest = wishes.replace(NO_BAGS, '');
  const isDeclined = rest !== wishes && !/bag|luggage|suitcase|allowance|\bfree\b/i.test(rest);
  return input.total_baggages === 0 || !isDeclined || { review: 'The customer has said that they need no bags.' };
}

/** An agent that reworks the booking it has just made got something wrong, and cancelling loses a used certificate. */
export function notJustBooked({ before }: { before: OwnedTrip }): Answer {
  return before.reservation.created_at !== NOW || { review: 'This reservation has only just been booked.' };
}
