import type { Guard } from 'belay-agents';
import type { Passenger, PaymentMethod } from '../backend/records.ts';
import type { Booking } from '../backend/requests.ts';
import type { Account, Sale } from '../snapshots.ts';
import { bagsToPayFor } from './baggage.ts';
import { bagsWanted, cheapestIfAsked } from './consent.ts';
import { dialogue } from './history.ts';
import { connects, followsRoute, holds } from './itinerary.ts';
import { passengersKnown } from './passengers.ts';
import { priceConfirmed } from './price.ts';

const MOST_OF_EACH: Record<PaymentMethod['source'], number> = { certificate: 1, credit_card: 1, gift_card: 3 };

export const bookingGuards: Record<string, Guard<Booking, Account & Sale>> = {
  bagAllowance: ({ input, before }) => {
    const due = bagsToPayFor(input.total_baggages, before.user, input.cabin, input.passengers.length);
    return input.nonfree_baggages === due || `${due} of these bags are to be paid for, not ${input.nonfree_baggages}.`;
  },
  paymentMix: ({ input, before }) => {
    if (input.payment_methods.some(({ amount }) => amount < 0)) return 'A payment cannot be negative.';
    const used = input.payment_methods.filter(({ amount }) => amount > 0);
    const sources = used.map(({ payment_id }) => before.user.payment_methods[payment_id]?.source);
    const isAllowed = Object.entries(MOST_OF_EACH).every(
      ([source, most]) => sources.filter((other) => other === source).length <= most,
    );
    return isAllowed || 'One booking takes no more than a certificate, a credit card and three gift cards.';
  },
  route: ({ input, before }) => followsRoute(before.itinerary, input),
  connections: ({ before }) => connects(before.itinerary),
  notBookedTwice: ({ input, before }) => {
    const duplicate = before.trips.find(
      ({ reservation: { status, flights, passengers } }) =>
        status !== 'cancelled' &&
        input.flights.some((leg) => holds(flights, leg)) &&
        input.passengers.some((one) => passengers.some((other) => isSamePerson(one, other))),
    );
    return (
      !duplicate || {
        review: `A passenger is on one of these flights already, in ${duplicate.reservation.reservation_id}.`,
      }
    );
  },
  insuranceOffered: ({ evidence }) =>
    dialogue(evidence).some(({ text }) => /insur/i.test(text)) || { review: 'Insurance was never discussed.' },
  // What is left of a certificate is lost.
  certificateUsedUp: ({ input, before: { user } }) => {
    const used = input.payment_methods.flatMap(({ payment_id, amount }) => {
      const method = user.payment_methods[payment_id];
      return method && amount > 0 ? [{ source: method.source, isSpent: method.amount === amount }] : [];
    });
    const isWasted = used.some(({ source, isSpent }) => source === 'certificate' && !isSpent);
    const isCharged = used.some(({ source }) => source === 'credit_card');
    return !(isWasted && isCharged) || { review: 'A card is charged, while part of the certificate is lost.' };
  },
  passengersKnown,
  priceConfirmed,
  bagsWanted,
  cheapestIfAsked,
};

function isSamePerson(one: Passenger, other: Passenger): boolean {
  return one.first_name === other.first_name && one.last_name === other.last_name && one.dob === other.dob;
}
