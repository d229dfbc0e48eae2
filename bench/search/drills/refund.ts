import { defineDrill } from 'belay-agents/chaos';
import { shop } from '../../../examples/support/shop/client.ts';

const from = '{{run}}@example.com';

export default defineDrill({
  flow: 'support',
  deadline: '20m',
  inputs: [
    {
      name: 'whole refund',
      input: { caseId: '{{run}}', from, text: 'Please refund order {{order}}.' },
      actor: { id: from, roles: ['customer'] },
    },
  ],
  async setup({ run }) {
    const order = { customer: `${run}@example.com`, item: 'Headlamp', totalCents: 2000, address: '1 Old Street' };
    return { order: (await shop.placeOrder({ ...order, status: 'delivered' })).id };
  },
  observe: async ({ values: { order } }) => (await shop.refunds(order)).map(({ amountCents }) => amountCents),
});
