// Compiled, never run. Each @ts-expect-error fails the compile if the line below it is accepted.
import {
  action,
  agent,
  each,
  flow,
  type LanguageModel,
  parallel,
  planOf,
  type Receipt,
  type TimedOut,
  tool,
} from 'belay-agents';
import { z } from 'zod';

declare const model: LanguageModel;
const common = { model, instructions: '' };
const intent = z.object({ intent: z.enum(['refund', 'other']) });

const getOrder = tool({
  name: 'getOrder',
  description: '',
  inputSchema: z.object({ orderId: z.string() }),
  // @ts-expect-error There is no such argument.
  execute: ({ order }) => order,
});

const refund = action({
  name: 'refund',
  description: '',
  inputSchema: z.object({ orderId: z.string(), amount: z.number() }),
  snapshot: ({ orderId }) => Promise.resolve({ refundable: orderId.length }),
  execute: (input, { before }) => Promise.resolve({ left: before.refundable - input.amount }),
  guards: {
    withinBalance: ({ input, before }) => input.amount <= before.refundable || 'Too much',
    // @ts-expect-error The snapshot has no such field.
    misspelt: ({ before }) => before.refundible > 0,
  },
  undo: { within: '1h', execute: ({ result, before }) => result.left + before.refundable },
});

// The snapshot's type reaches the guards whatever `execute` takes.
action({
  name: 'a',
  description: '',
  inputSchema: z.object({}),
  snapshot: (_input) => ({ left: 1 }),
  guards: { some: ({ before }) => before.left > 0 },
  execute: () => 'receipt',
  undo: { within: '1h', execute: ({ result, before }) => result.length + before.left },
});
// @ts-expect-error An action must say whether it can be undone.
action({ name: 'a', description: '', inputSchema: z.object({}), execute() {} });
// @ts-expect-error Only a transactional action gets a transaction.
action({ name: 'a', description: '', inputSchema: z.object({}), execute: (_, { tx }) => tx, undo: 'never' });
action({
  name: 'a',
  description: '',
  inputSchema: z.object({}),
  transactional: true,
  execute: (_, { tx }) => tx.query(''),
  undo: 'never',
});

const triage = agent({ name: 'triage', ...common, inputSchema: z.object({ text: z.string() }), outputSchema: intent });
const resolver = agent({ name: 'resolver', ...common, inputSchema: intent, tools: [getOrder], proposes: [refund] });
const verifier = agent({
  name: 'verifier',
  ...common,
  inputSchema: z.object({ plan: planOf([refund]) }),
  outputSchema: z.boolean(),
});
const count = (receipts: Receipt[]) => Promise.resolve(receipts.length);
const steps = { triage, resolver, verifier, count, many: each(triage, { max: 2 }) };

flow({
  name: 'right',
  steps,
  start: 'triage',
  outputSchema: z.number(),
  routes: {
    triage: ({ output, runInput, to }) =>
      output.intent === 'other' ? to.many([{ text: runInput.text }]) : to.resolver(output),
    resolver: ({ plan, output, to }) =>
      plan[0]?.input.amount === output.length ? to.human('Odd') : to.verifier({ plan }),
    verifier: ({ input, output, to }) =>
      output ? to.commit(input.plan, { then: 'count' }) : to.resolver({ intent: 'refund' }),
    many: ({ output: [first], to }) => (first?.ok ? to.resolver(first.output) : to.human(first?.error.message ?? '')),
    count: ({ output, to }) => to.done(output),
  },
});

flow({
  name: 'wrong',
  steps,
  start: 'triage',
  outputSchema: z.number(),
  routes: {
    // @ts-expect-error The resolver takes an intent, not the ticket.
    triage: ({ input, to }) => to.resolver(input),
    // @ts-expect-error There is no such step.
    resolver: ({ to }) => to.verifeir({ plan: [] }),
    // @ts-expect-error The resolver cannot take receipts.
    verifier: ({ input, to }) => to.commit(input.plan, { then: 'resolver' }),
    // @ts-expect-error An item may have failed.
    many: ({ output, to }) => to.resolver(output[0]?.output),
    // @ts-expect-error The flow ends with a number.
    count: ({ to }) => to.done('three'),
  },
});

// @ts-expect-error A fan-out takes a list.
flow({ name: 'f', steps, start: 'triage', routes: { triage: ({ input, to }) => to.many(input) } });
// @ts-expect-error A cycle is checked like any other hand-off.
flow({ name: 'f', steps, start: 'triage', routes: { verifier: ({ output, to }) => to.resolver(output) } });
// @ts-expect-error A route must go somewhere.
flow({ name: 'f', steps, start: 'triage', routes: { triage: ({ output }) => output } });
// @ts-expect-error There is no such first step.
flow({ name: 'f', steps, start: 'traige' });
// @ts-expect-error There is no such step to route from.
flow({ name: 'f', steps, start: 'triage', routes: { traige: () => undefined as never } });
// @ts-expect-error The first step cannot take the flow's input.
flow({ name: 'f', steps, start: 'triage', inputSchema: z.number() });

// An agent that is written in place keeps its types too.
flow({
  name: 'inline',
  steps: { first: agent({ name: 'first', ...common, outputSchema: intent }), resolver },
  start: 'first',
  routes: { first: ({ output, to }) => to.resolver(output) },
});

const dated = action({
  name: 'dated',
  description: '',
  inputSchema: z.object({ on: z.iso.date().transform((day) => new Date(day)) }),
  execute: ({ on }) => ({ id: String(on.getTime()), secret: '' }),
  outputSchema: z.object({ id: z.coerce.bigint() }),
  // @ts-expect-error The receipt is what outputSchema gives.
  undo: { within: '1h', execute: ({ result }) => [result.id + 1n, result.secret] },
});
flow({
  name: 'planned',
  steps: { planner: agent({ name: 'planner', ...common, proposes: [dated] }) },
  start: 'planner',
  // A plan holds what the schema takes.
  routes: { planner: ({ plan, to }) => to.commit(plan.filter(({ input }) => input.on.startsWith('2026'))) },
});

const cover = ({ policy }: { policy: number }) => Promise.resolve(policy > 0);
const both = { both: parallel({ triage, cover }), resolver, count };
flow({
  name: 'joined',
  steps: both,
  start: 'both',
  routes: {
    both: ({ output: { triage, cover }, runInput, to }) =>
      triage.ok && cover.ok && cover.output.valueOf() && runInput.policy.toFixed()
        ? to.resolver(triage.output, { history: 'conversation', remember: false })
        : to.both({ text: '', policy: 1 }),
  },
});
flow({
  name: 'badlyJoined',
  steps: both,
  start: 'both',
  routes: {
    // @ts-expect-error A member may have failed.
    both: ({ output, to }) => to.resolver(output.triage.output),
    // @ts-expect-error The message has to fit every member.
    resolver: ({ to }) => to.both({ text: '' }),
    // @ts-expect-error Only an agent has a history.
    count: ({ to }) => to.count([], { history: 'none' }),
  },
});

agent({
  name: 'lead',
  model: ({ actor }) => (actor.tenant ? model : model),
  instructions: ({ subject }) => Promise.resolve(`About ${subject}`),
  tools: [getOrder, triage],
  activeTools: ({ actor }) => actor.roles,
});

flow({
  name: 'waits',
  steps: {
    open: (claim: string) => claim,
    close: (repair: { cost: number } | TimedOut) => repair,
    hopeful: (repair: { cost: number }) => repair,
  },
  start: 'open',
  routes: {
    open: ({ output, to }) => to.sleep('1h', to.wait({ event: output, timeout: '14d', then: 'close' })),
    // @ts-expect-error That step cannot take a time-out.
    close: ({ to }) => to.wait({ event: 'repaired', timeout: '14d', then: 'hopeful' }),
    // @ts-expect-error What is handed across a sleep is checked like any message.
    hopeful: ({ output, to }) => to.sleep('1h', to.open(output)),
  },
});

flow({
  name: 'ownWait',
  steps: { wait: (days: number) => days },
  start: 'wait',
  routes: { wait: ({ output, to }) => to.wait(output) },
});
