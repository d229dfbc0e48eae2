import type { Guard } from 'belay-agents';
import { NOW } from '../backend/records.ts';
import type { Cancellation } from '../backend/requests.ts';
import type { OwnedTrip } from '../snapshots.ts';
import { notJustBooked } from './consent.ts';
import { cabinOf, dialogue } from './history.ts';
import { isFlown } from './itinerary.ts';

const GRACE_MS = 24 * 60 * 60 * 1000;

export const cancellationGuards: Record<string, Guard<Cancellation, OwnedTrip>> = {
  notFlown: ({ before }) => !before.flights.some(isFlown) || 'Part of the trip has been flown. Transfer the customer.',
  // Insurance covers only health and weather. No record shows the reason, so judging it is left to the agent.
  cancellable: ({ before: { reservation, flights }, evidence }) =>
    Date.parse(`${NOW}Z`) - Date.parse(`${reservation.created_at}Z`) <= GRACE_MS ||
    flights.some(({ status }) => status === 'cancelled') ||
    cabinOf(reservation, evidence) === 'business' ||
    reservation.insurance === 'yes' ||
    'After the first day, a trip can be cancelled only if it is insured, in business, or has a cancelled flight.',
  // The agent must first obtain a reason, which it cannot have done if the subject never came up.
  cancellationDiscussed: ({ evidence }) =>
    dialogue(evidence).some(({ text }) => /cancel/i.test(text)) || { review: 'Nobody has spoken of cancelling.' },
  notJustBooked,
};
