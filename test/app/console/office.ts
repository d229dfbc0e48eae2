// A desk on which every kind of review can be called up. Each run says in its input what the agent is to do.
import { z } from 'zod';
import { action } from '../../../src/index.ts';
import { changeAddress, desk, email, getOrder, guardedRefund, refund, world } from '../../support/desk.ts';

export const shipmentInput = z.object({
  carrier: z.enum(['post', 'courier']),
  insured: z.boolean(),
  valueCents: z.int().positive(),
  note: z.string().optional(),
  to: z.object({ name: z.string().min(1), city: z.string() }),
  parcels: z.array(z.object({ sku: z.string(), count: z.int().min(1) })).min(1),
  customs: z.record(z.string(), z.string()),
});

export const SHIPMENT = {
  carrier: 'post',
  insured: false,
  valueCents: 18_900,
  note: 'Leave it at the door.',
  to: { name: 'A. Customer', city: 'Moab' },
  parcels: [
    { sku: 'rope', count: 1 },
    { sku: 'chalk', count: 2 },
  ],
  customs: { origin: 'CH' },
};

export const finish = (basis = []) => ({
  call: 'finish',
  input: { output: { summary: 'It is settled.' }, confidence: 0.9, basis },
});

export function office() {
  const shop = Object.assign(world(), { shipments: [], vouchers: [] });
  const calls = new Map<string, unknown[]>();
  const script = ({ prompt }, turn) => calls.get(JSON.parse(prompt[1].content[0].text).ticket)?.[turn] ?? finish();
  const tools = [
    getOrder(shop),
    guardedRefund(shop, { preview: ({ input, before }) => ({ refundable: before.refundable - input.amount }) }),
    changeAddress(shop, { title: ({ address }) => `Send the order to ${address}` }),
    email(shop),
    action({
      ...{ name: 'ship', description: 'Send a replacement', inputSchema: shipmentInput, undo: 'never' },
      needsNoSource: ['valueCents', 'parcels.count'],
      title: ({ to }) => `Send a replacement to ${to.city}`,
      execute: (input) => void shop.shipments.push(input),
    }),
    refund(shop, {
      name: 'voucher',
      title: ({ amount }) => `Issue a voucher for ${amount}`,
      execute({ amount }) {
        shop.vouchers.push(amount);
        throw new Error('socket hang up');
      },
    }),
  ];
  const finance = { by: 'finance', within: '4h' };
  const policy = {
    rules: [
      {
        id: 'large-refund',
        on: 'refund',
        when: 'input.amount > 5000',
        review: { ...finance, reason: 'The refund is large.' },
      },
      { id: 'huge-refund', on: 'refund', when: 'input.amount > 20000', review: { ...finance, approvals: 2 } },
      { id: 'urgent-refund', on: 'refund', when: 'input.amount == 99', review: { by: 'finance', within: '10m' } },
      { id: 'replacement', on: 'ship', when: 'input.valueCents > 0', review: finance },
      { id: 'far-away', on: 'changeAddress', when: 'input.address.contains("Peru")', review: finance },
    ],
    confidence: [{ on: 'email', threshold: 0.5, by: 'support', audit: 1 }],
    escalations: { by: 'support', within: '24h' },
  };
  const { config, model } = desk({ script, tools, policy, outputSchema: z.object({ summary: z.string().min(1) }) });

  /** The input of a run in which the agent makes these calls, one a turn. */
  function ticket(text: string, ...made: unknown[]) {
    const id = `T-${calls.size + 1}`;
    calls.set(id, made);
    return { ticket: id, text };
  }
  const refundOf = (amount: number, orderId = shop.orderId) => ({ call: 'refund', input: { orderId, amount } });
  return { shop, config, model, ticket, refundOf };
}
