// What `npm run drill:claim` runs. Every run has a claim of its own, and is judged by the insurer's records.
import { defineDrill, type Scenario } from 'belay-agents/chaos';
import { insurer } from './insurer.ts';

/** One grey pixel. The stand-ins cannot see what a photo shows. */
const PIXEL = 'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNoAAAAggCBd81ytgAAAABJRU5ErkJggg==';

function claim(name: string, text: string, rest: Partial<Scenario>): Scenario {
  return {
    name,
    input: { claimId: '{{claim}}', text, files: [{ type: 'file', mediaType: 'image/png', data: PIXEL }] },
    actor: { id: '{{run}}', roles: [] },
    subject: '{{run}}',
    reviews: ['approve'],
    events: [{ name: 'repaired:{{claim}}', payload: { garage: 'Northside' } }],
    ...rest,
  };
}

export default defineDrill({
  flow: 'claim',
  inputs: [
    claim('a question first', 'A stone cracked my windscreen.', { replies: ['What is an excess?', 'Yes, go ahead.'] }),
    claim('handed back', 'Someone hit my windscreen.', { replies: ['Sorry, I meant the bumper.', 'Yes.'] }),
    claim('large payout', 'My door is dented.', { replies: ['Yes.'], reviews: ['approve', 'approve'] }),
  ],

  setup: async ({ run }) => ({ claim: await insurer.openClaim(run, 'drill') }),

  async observe({ values: { claim: id } }) {
    const [payouts, { isClosed }] = await Promise.all([insurer.payouts(id), insurer.claim(id)]);
    return [...payouts, ...(isClosed ? ['closed'] : [])];
  },

  invariants: {
    async paidBeforeClosed({ values: { claim: id } }) {
      const { isClosed, paidCents } = await insurer.claim(id);
      return !isClosed || paidCents > 0 || 'The claim was closed with nothing paid.';
    },
  },
});
