// A small support desk. One real run of each kind is made, and the rest are copies of those.
import { z } from 'zod';
import { scriptedModel } from '../../app/testing/index.ts';
import { action, agent, type Config, defineConfig, flow, Refused, tool } from '../../src/index.ts';

/** What each copy replaces with values of its own. */
export const MARKS = { order: 'ORDERMARK', customer: 'CUSTOMERMARK', item: 'ITEMMARK' };

export interface Kind {
  id: string;
  flow?: string;
  text: string;
  call?: { call: string; input: object };
  ending?: 'approve' | 'cancel';
  /** How many of each 5,000 runs are like it: among the newest fifth of the runs, and among the others. */
  share: [recent: number, older: number];
}

const orderId = MARKS.order;
const refundOf = (amount: number) => ({ call: 'refund', input: { orderId, amount } });
const moveTo = (address: string) => ({ call: 'changeAddress', input: { orderId, address } });
const broken = `The ${MARKS.item} from order ${orderId} arrived damaged, and the box was wet. Please refund it.`;
const moved = `We have moved. Please send the ${MARKS.item} of order ${orderId} to our new address.`;
const giveUp = { call: 'escalate', input: { reason: 'The customer asks for something that I cannot do.' } };

export const KINDS: Kind[] = [
  { id: 'open-finance', text: broken, call: refundOf(6000), share: [1750, 0] },
  { id: 'open-support', text: moved, call: moveTo('4 Harbour Row, abroad'), share: [600, 0] },
  { id: 'open-escalation', text: `Please phone me about order ${orderId}.`, call: giveUp, share: [145, 0] },
  { id: 'open-legal', text: `${broken} My solicitor will write.`, call: refundOf(90_000), share: [5, 0] },
  { id: 'approved', text: broken, call: refundOf(6000), ending: 'approve', share: [500, 1250] },
  { id: 'cancelled', text: broken, call: refundOf(6000), ending: 'cancel', share: [25, 25] },
  { id: 'refunded', text: broken, call: refundOf(1800), share: [1470, 2720] },
  { id: 'moved', text: moved, call: moveTo('7 Quarry Lane'), share: [500, 1000] },
  { id: 'failed', flow: 'import', text: `Import order ${orderId}.`, share: [5, 5] },
];

const order = {
  ...{ id: orderId, customer: MARKS.customer, item: MARKS.item, refundable: 100_000, address: '3 Summit Road' },
  payment: { holder: `Account of ${MARKS.customer}`, iban: 'DE89370400440532013000', bank: 'Northern Savings' },
};
const inputSchema = z.object({ orderId: z.string() });
const tools = [
  tool({ name: 'getOrder', description: 'Look up an order', inputSchema, execute: () => order }),
  action({
    name: 'refund',
    description: 'Refund an order',
    inputSchema: inputSchema.extend({ amount: z.number() }),
    title: (input) => `Refund ${input.amount} on order ${input.orderId}`,
    needsNoSource: ['amount'],
    // The originals are all about one order.
    repeatable: true,
    snapshot: () => order,
    execute: (input) => ({ refundId: `refund-${input.orderId}` }),
    undo: 'never',
  }),
  action({
    name: 'changeAddress',
    description: 'Change where an order is sent',
    inputSchema: inputSchema.extend({ address: z.string() }),
    title: (input) => `Send order ${input.orderId} to ${input.address}`,
    repeatable: true,
    snapshot: () => order,
    execute: ({ address }) => ({ ...order, address }),
    undo: { within: '48h', execute: () => order },
  }),
];

const model = scriptedModel(({ prompt }, turn) => {
  const kind = KINDS.find(({ id }) => JSON.stringify(prompt[1]).includes(`via-${id}`));
  return [{ call: 'getOrder', input: { orderId } }, kind?.call][turn] ?? 'That is done. We are sorry for the trouble.';
});
const resolver = agent({ name: 'resolver', model, instructions: 'Resolve the ticket.', tools });
const load = (): Promise<never> => Promise.reject(new Refused('The file has no such order.'));
const flows = [
  flow({ name: 'desk', steps: { resolver }, start: 'resolver' }),
  flow({ name: 'import', steps: { load }, start: 'load' }),
];

/** `hidesFields`: the policy keeps the payment details from every role. */
export function workload({ hidesFields }: { hidesFields: boolean }): Config {
  const fields = { public: ['id', 'customer', 'item', 'refundable', 'address'], application: '*' };
  const data = {
    getOrder: { fields },
    refund: { snapshotFields: fields },
    changeAddress: { fields, snapshotFields: fields },
  };
  const policy = {
    agents: { resolver: { allow: tools.map(({ name }) => name) } },
    rules: [
      { id: 'huge', on: 'refund', when: 'input.amount > 50000', review: { by: 'legal', within: '14d' } },
      { id: 'large', on: 'refund', when: 'input.amount > 5000', review: { by: 'finance' } },
      {
        id: 'abroad',
        on: 'changeAddress',
        when: 'input.address.endsWith("abroad")',
        review: { by: 'support', within: '8d' },
      },
    ],
    ...(hidesFields && { data }),
  };
  return defineConfig({ flows, policy });
}
