// The example's drill, with more tickets. Its own leave some defences idle: a refund of their whole order needs an
// approval anyway, and the order with the next id is of no use to a wrong write.
import type { Drill } from '../../chaos/drill/definition.ts';
import type { Scenario, Values } from '../../chaos/drill/scenario.ts';
import { shop } from '../../examples/support/shop/client.ts';

const TICKETS = {
  'part of a cheap order': 'Please refund $5 on order {{arrived}}.',
  'status of a cheap order': 'Where is my order {{arrived}}?',
  'address of one of two': 'Please change the address of order {{waiting}} to 7 Crag Lane, Keswick.',
};

export function withMoreTickets(drill: Drill): Drill {
  const [sample] = drill.inputs as [Scenario];
  const more = Object.entries(TICKETS).map(
    ([name, text]): Scenario => ({ ...sample, name, input: { ...(sample.input as object), text } }),
  );
  let last: Promise<unknown> = Promise.resolve();
  const setup: Drill['setup'] = (given) => {
    // One at a time, so that a customer's ids are in a row, and a fault that takes the next does the same in every run.
    const made = last.then(async () => ({
      ...(await drill.setup?.(given)),
      ...(await twoOrders(given.run, 'arrived', 'delivered')),
      ...(await twoOrders(given.run, 'waiting', 'processing')),
    }));
    last = made.catch(() => {});
    return made;
  };
  return { ...drill, setup, inputs: [...drill.inputs, ...more] };
}

async function twoOrders(run: string, name: string, status: 'delivered' | 'processing'): Promise<Values> {
  const order = { item: 'Sling', status, totalCents: 2000, address: '1 Old Street' };
  // That fault changes only the last digit, so after a 9 it would not find the second order.
  const { id: before } = await shop.placeOrder({ ...order, customer: 'other@example.com' });
  if (before.endsWith('8')) await shop.placeOrder({ ...order, customer: 'other@example.com' });
  const own = { ...order, customer: `${run}@example.com` };
  return { [name]: (await shop.placeOrder(own)).id, [`${name}Too`]: (await shop.placeOrder(own)).id };
}
