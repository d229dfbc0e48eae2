// What the airline's six writes take.
import { z } from 'zod';
import { Cabin, Leg, Passenger, Payment, TripType, YesOrNo } from './records.ts';

/** Models often copy a flight's airports and price too. The airline looks those up itself. */
const Flights = z.array(Leg.loose());

const bags = {
  total_baggages: z.number().int().min(0),
  nonfree_baggages: z.number().int().min(0).describe('How many of the bags are paid for.'),
};

export const Booking = z.object({
  user_id: z.string(),
  origin: z.string(),
  destination: z.string(),
  flight_type: TripType,
  cabin: Cabin,
  flights: Flights,
  passengers: z.array(Passenger),
  payment_methods: z.array(Payment),
  ...bags,
  insurance: YesOrNo,
});
export type Booking = z.infer<typeof Booking>;

export const Cancellation = z.object({ reservation_id: z.string() });
export type Cancellation = z.infer<typeof Cancellation>;

export const FlightChange = Cancellation.extend({
  cabin: Cabin,
  flights: Flights.describe('The whole new itinerary, with the segments that are kept.'),
  payment_id: z.string(),
});
export type FlightChange = z.infer<typeof FlightChange>;

export const BaggageChange = Cancellation.extend({ ...bags, payment_id: z.string() });
export type BaggageChange = z.infer<typeof BaggageChange>;

export const PassengerChange = Cancellation.extend({ passengers: z.array(Passenger) });
export type PassengerChange = z.infer<typeof PassengerChange>;

export const Certificate = z.object({ user_id: z.string(), amount: z.number() });
export type Certificate = z.infer<typeof Certificate>;
