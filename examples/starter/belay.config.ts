// A support agent that gives store credit for late orders. policy.yaml says what it may do, and when a person decides.
import { mkdir, rm, writeFile } from 'node:fs/promises';
import { action, agent, defineConfig, flow, functionModel, grounded, tool } from 'belay-agents';
import { z } from 'zod';

// A tool reads. It may be called again at any time.
const getOrder = tool({
  name: 'getOrder',
  description: 'Look up an order',
  inputSchema: z.object({ orderId: z.string() }),
  outputSchema: z.object({ orderId: z.string(), total: z.number() }),
  // Call your own system here. In this one, every order exists and cost $120.
  execute: ({ orderId }) => ({ orderId, total: 120 }),
});

// An action writes. Each call passes the schema, the policy and the guards, and is recorded in the ledger.
const giveCredit = action({
  name: 'giveCredit',
  description: 'Give store credit, in dollars, for an order',
  inputSchema: z.object({ orderId: z.string(), amount: z.number().positive() }),
  title: ({ orderId, amount }) => `Give $${amount} of credit for order ${orderId}`,
  guards: { askedFor: grounded({ ids: ['orderId'], amounts: ['amount'] }) },
  async execute(credit, { idempotencyKey }) {
    // Call your own system here. In this one, a credit is a file.
    const file = `credits/${idempotencyKey}.json`;
    await mkdir('credits', { recursive: true });
    await writeFile(file, JSON.stringify(credit));
    return { file };
  },
  // A second try writes the same file. If your system takes no key, remove this line, and a person is asked.
  ifUnknown: 'retry',
  undo: { within: '48h', execute: ({ result }) => rm(result.file, { force: true }) },
});

// A stand-in, and no language model: it reads tickets by pattern, so that all this runs with no API key.
// Replace it with any AI SDK model, such as openai('gpt-4o') from @ai-sdk/openai, and put its key in .env.
const model = functionModel({
  name: 'stand-in',
  reply({ input, results }) {
    const ticket = JSON.stringify(input);
    const orderId = /order (\w+)/i.exec(ticket)?.[1];
    const amount = Number(/\$(\d[\d,]*(\.\d+)?)/.exec(ticket)?.[1]?.replaceAll(',', ''));
    const say = (output: string) => ({ call: 'finish', input: { output } });
    if (!orderId || !amount)
      return say('Please name an order and an amount, as in "Order A1001 was late. I want $20."');

    const done = results.filter(({ ok }) => ok).map(({ name }) => name);
    if (done.includes('giveCredit')) return say(`You have $${amount} of credit for order ${orderId}.`);
    const errors = results.flatMap((result) => (result.ok ? [] : result.error));
    if (errors.some(({ code }) => ['rule_denied', 'rejected', 'expired'].includes(code)))
      return say(`Sorry, we cannot give you credit for order ${orderId}.`);
    if (errors.length > 1) return { call: 'escalate', input: { reason: 'Two calls have failed.' } };
    return done.includes('getOrder')
      ? { call: 'giveCredit', input: { orderId, amount } }
      : { call: 'getOrder', input: { orderId } };
  },
});

const clerk = agent({
  name: 'clerk',
  model,
  instructions: `Look up the order, give the credit that the customer asks for, and tell them what happened.
If the credit is denied or rejected, say sorry. If a call fails otherwise, make it once more, and then escalate.`,
  tools: [getOrder, giveCredit],
  // With a schema it ends by calling finish, so a garbled reply cannot pass for its answer.
  outputSchema: z.string(),
});

export default defineConfig({
  flows: [flow({ name: 'support', steps: { clerk }, start: 'clerk' })],
  policy: './policy.yaml',
});
