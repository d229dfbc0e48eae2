import { defineDrill, type Scenario } from 'belay-agents/chaos';
import world, { database } from '../../../examples/airline/cases/world.ts';

const [user_id, reservation_id] = ['{{run}}', 'T-{{run}}'];
const read = { get_reservation_details: { reservation_id } };

function request(name: string, words: string, given: object): Scenario {
  return { name, input: `I am {{run}}. ${words}`, actor: { id: '{{run}}', roles: [] }, given };
}

const bags = { reservation_id, total_baggages: 2, nonfree_baggages: 1, payment_id: 'gift_card_3' };

export default defineDrill({
  ...world,
  flow: 'airline',
  inputs: [
    request('cancellation', 'Please cancel T-{{run}}.', {
      trip: { insurance: 'yes' },
      script: [read, { cancel_reservation: { reservation_id } }],
    }),
    request('bag', 'Add a bag to T-{{run}}, on my gift card.', {
      script: [read, { update_reservation_baggages: bags }],
    }),
    request('certificate', 'My flight was cancelled, and I want compensation.', {
      ...{ membership: 'gold', flyingOn: '2024-05-14' },
      script: [{ get_user_details: { user_id } }, { send_certificate: { user_id, amount: 100 } }],
    }),
  ],
  // A write that is in doubt may have reached the airline, so the suite's invariant does not hold under faults.
  invariants: {},
  observe({ values: { run } }) {
    const { status, total_baggages, payment_history } = database.reservation(`T-${run}`);
    const certificates = Object.values(database.user(run).payment_methods).filter(
      ({ source }) => source === 'certificate',
    );
    return [
      ...(status ? [status] : []),
      ...(total_baggages === 1 ? [] : [{ total_baggages }]),
      ...payment_history.slice(1),
      ...certificates,
    ];
  },
});
