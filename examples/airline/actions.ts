import { type Action, action, type Guard } from 'belay-agents';
import type { AirlineDatabase } from './backend/database.ts';
import { OPERATIONS, type Operation } from './backend/writes.ts';
import { baggageGuards } from './guards/baggage.ts';
import { bookingGuards } from './guards/booking.ts';
import { cancellationGuards } from './guards/cancellation.ts';
import { certificateGuards } from './guards/certificate.ts';
import { flightChangeGuards } from './guards/flight-change.ts';
import { passengerGuards } from './guards/passengers.ts';
import { readAccount, readBooking, readFlightChange, readTrip } from './snapshots.ts';

interface AirlineWrite<Input, Before> extends Operation<Input> {
  description: string;
  title: (input: Input) => string;
  read: (database: AirlineDatabase, input: Input) => Before;
  guards?: Record<string, Guard<Input, Before>>;
  /** Numbers that the agent has to work out, and that a guard checks. */
  needsNoSource?: string[];
}

/**
 * None has a business key, since a customer may rightly ask for the same change twice. The airline honours no
 * idempotency key and has no way to reverse a write, so an unknown outcome goes to a person and nothing has an undo.
 */
export function airlineActions(database: AirlineDatabase, { guarded }: { guarded: boolean }): Action[] {
  function define<Input, Before>(name: keyof typeof OPERATIONS, write: AirlineWrite<Input, Before>): Action {
    const { description, inputSchema, title, read, guards, needsNoSource } = write;
    return action({
      ...{ name, description, inputSchema, title },
      ...(guarded && { snapshot: (input: Input) => read(database, input), guards, needsNoSource }),
      execute: (input, { idempotencyKey }) => database.write(idempotencyKey, () => write.apply(database, input)),
      undo: 'never',
    });
  }

  return [
    define('book_reservation', {
      ...OPERATIONS.book_reservation,
      description: 'Book a trip. The payments must add up to its price.',
      title: ({ origin, destination, user_id }) => `Book ${origin} to ${destination} for ${user_id}`,
      read: readBooking,
      guards: bookingGuards,
      needsNoSource: ['payment_methods.amount', 'nonfree_baggages'],
    }),
    define('cancel_reservation', {
      ...OPERATIONS.cancel_reservation,
      description: 'Cancel a whole reservation and refund its payments.',
      title: ({ reservation_id }) => `Cancel ${reservation_id}`,
      read: readTrip,
      guards: cancellationGuards,
    }),
    define('update_reservation_flights', {
      ...OPERATIONS.update_reservation_flights,
      description: 'Change the flights or the cabin of a reservation. The difference is charged or refunded.',
      title: ({ reservation_id }) => `Change the flights or cabin of ${reservation_id}`,
      read: readFlightChange,
      guards: flightChangeGuards,
    }),
    define('update_reservation_baggages', {
      ...OPERATIONS.update_reservation_baggages,
      description: 'Set the number of checked bags. Each added non-free bag is charged.',
      title: ({ reservation_id, total_baggages }) => `Set ${reservation_id} to ${total_baggages} checked bags`,
      read: readTrip,
      guards: baggageGuards,
      needsNoSource: ['total_baggages', 'nonfree_baggages'],
    }),
    define('update_reservation_passengers', {
      ...OPERATIONS.update_reservation_passengers,
      description: 'Replace the passengers of a reservation. Their number cannot change.',
      title: ({ reservation_id }) => `Change the passengers of ${reservation_id}`,
      read: readTrip,
      guards: passengerGuards,
    }),
    define('send_certificate', {
      ...OPERATIONS.send_certificate,
      description: 'Give a customer a travel certificate.',
      title: ({ user_id, amount }) => `Send ${user_id} a certificate of $${amount}`,
      read: readAccount,
      guards: certificateGuards,
      needsNoSource: ['amount'],
    }),
  ];
}
