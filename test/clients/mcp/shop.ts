import { action, readFirst, tool } from 'belay-agents';
import { z } from 'zod';

export const PNG = Buffer.from('\x89PNG\r\n\x1a\n and the rest of a picture', 'latin1').toString('base64');

/** A stand-in. */
export const bank = { paid: [] as number[], beforePaying: (): unknown => undefined };

const order = z.object({ orderId: z.string() });
export const config = {
  tools: [
    tool({
      name: 'getOrder',
      description: 'Reads an order.',
      inputSchema: order,
      execute: (input) => ({ ...input, total: 9000 }),
    }),
    tool({ name: 'getNote', description: '', inputSchema: order, execute: () => 'Left at the door.' }),
    tool({
      name: 'getPhoto',
      description: '',
      inputSchema: order,
      execute: () => [
        { type: 'file', mediaType: 'image/png', data: PNG },
        { type: 'text', text: 'The parcel.' },
      ],
    }),
    tool({ name: 'runQuery', description: '', inputSchema: order, class: 'execute', execute: () => [] }),
    tool({ name: 'getCard', description: '', inputSchema: order, execute: () => 'Not on the list.' }),
  ],
  actions: [
    action({
      name: 'refund',
      description: 'Pays money back.',
      inputSchema: order.extend({ amount: z.number() }),
      async execute({ amount }) {
        await bank.beforePaying();
        return { refundId: `R${bank.paid.push(amount)}` };
      },
      undo: { within: '1h', execute: ({ input }) => bank.paid.push(-input.amount) },
    }),
    action({
      name: 'cancel',
      description: '',
      inputSchema: order,
      guards: { read: readFirst({ tool: 'getOrder' }) },
      execute: () => ({ cancelled: true }),
      undo: 'never',
    }),
    action({
      name: 'reorder',
      description: '',
      inputSchema: order,
      confirm: true,
      execute: () => bank.paid.push(0),
      undo: 'never',
    }),
  ],
  policy: {
    agents: {
      support: { allow: ['getOrder', 'getNote', 'getPhoto', 'runQuery', 'refund', 'cancel', 'reorder'] },
      billing: { allow: ['getCard'] },
    },
    rules: [
      { id: 'large', on: 'refund', when: 'input.amount > 5000', review: { by: 'finance' } },
      { id: 'cap', on: 'refund', when: 'input.amount > 20000', deny: 'That goes through accounts.' },
    ],
  },
};
