// What the README's workflow imports from './systems.ts', on the example's shop.
import { shop as client } from '../../examples/support/shop/client.ts';
import type { Refund } from '../../examples/support/shop/records.ts';

export const shop = {
  order: client.order,
  async balance(orderId: string): Promise<{ refundable: number }> {
    return { refundable: (await client.order(orderId)).refundableCents };
  },
};

export const bank = {
  refund: (input: { orderId: string; amountCents: number }, options: { idempotencyKey: string }): Promise<Refund> =>
    client.refund(input.orderId, input.amountCents, options),
};
