import { type Guard, grounded } from 'belay-agents';
import type { Passenger, User } from '../backend/records.ts';
import type { PassengerChange } from '../backend/requests.ts';
import type { OwnedTrip } from '../snapshots.ts';
import { notJustBooked } from './consent.ts';

const birthdaysGiven = grounded({ dates: ['passengers.dob'], dayFirst: false, otherwise: 'review' });

/** The agent has to collect each date of birth. One that is on no record, and that nobody gave, is made up. */
export const passengersKnown: Guard<{ passengers: Passenger[] }, { user: User }> = (call) => {
  const { user } = call.before;
  const onFile = [user, ...user.saved_passengers].map(({ dob }) => dob);
  const passengers = call.input.passengers.filter(({ dob }) => !onFile.includes(dob));
  return birthdaysGiven({ ...call, input: { passengers } });
};

export const passengerGuards: Record<string, Guard<PassengerChange, OwnedTrip>> = { passengersKnown, notJustBooked };
