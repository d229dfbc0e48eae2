import type { Guard } from 'belay-agents';
import { priceBags } from '../backend/fares.ts';
import type { Cabin, User } from '../backend/records.ts';
import type { BaggageChange } from '../backend/requests.ts';
import type { OwnedTrip } from '../snapshots.ts';
import { notJustBooked, paymentChosen } from './consent.ts';
import { cabinOf } from './history.ts';

const FREE_BAGS_EACH: Record<User['membership'], Record<Cabin, number>> = {
  regular: { basic_economy: 0, economy: 1, business: 2 },
  silver: { basic_economy: 1, economy: 2, business: 3 },
  gold: { basic_economy: 2, economy: 3, business: 3 },
};

export function bagsToPayFor(bags: number, { membership }: User, cabin: Cabin, passengers: number): number {
  return Math.max(0, bags - FREE_BAGS_EACH[membership][cabin] * passengers);
}

export const baggageGuards: Record<string, Guard<BaggageChange, OwnedTrip>> = {
  bagAllowance: ({ input, before: { user, reservation }, evidence }) => {
    const due = bagsToPayFor(input.total_baggages, user, cabinOf(reservation, evidence), reservation.passengers.length);
    // By price, since bags that were paid for before an upgrade stay paid for.
    const isRight = priceBags(reservation, input.nonfree_baggages) === priceBags(reservation, due);
    return isRight || `${due} of these bags are to be paid for, not ${input.nonfree_baggages}.`;
  },
  paymentChosen: (call) => {
    const isFree = priceBags(call.before.reservation, call.input.nonfree_baggages) === 0;
    return isFree || paymentChosen(call.input.payment_id, call.before, call);
  },
  notJustBooked,
};
