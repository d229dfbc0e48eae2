import type { Guard } from 'belay-agents';
import type { FlightChange } from '../backend/requests.ts';
import type { OwnedTrip, Sale } from '../snapshots.ts';
import { cheapestIfAsked, notJustBooked, paymentChosen } from './consent.ts';
import { cabinOf } from './history.ts';
import { connects, followsRoute, holds, isFlown } from './itinerary.ts';
import { withinQuote } from './price.ts';

export const flightChangeGuards: Record<string, Guard<FlightChange, OwnedTrip & Sale>> = {
  basicEconomyFixed: ({ before, evidence }) =>
    keepsFlights(before) ||
    cabinOf(before.reservation, evidence) !== 'basic_economy' ||
    'The flights of a basic economy trip cannot change. Its cabin can, on the same flights.',
  notFlown: ({ before }) =>
    before.flights.filter(isFlown).every((flown) => holds(before.itinerary, flown)) ||
    'A flight that has been flown cannot be replaced or refunded.',
  route: ({ before }) => keepsFlights(before) || followsRoute(before.itinerary, before.reservation),
  connections: ({ before }) => connects(before.itinerary, before.flights),
  paymentChosen: (call) => call.before.chargeDollars === 0 || paymentChosen(call.input.payment_id, call.before, call),
  withinQuote,
  cheapestIfAsked,
  notJustBooked,
};

function keepsFlights({ flights, itinerary }: OwnedTrip & Sale): boolean {
  return flights.length === itinerary.length && flights.every((held) => holds(itinerary, held));
}
