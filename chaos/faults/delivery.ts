// Faults in how activities, messages and decisions are delivered.
import { z } from 'zod';
import { defineFault } from './define-fault.ts';
import { latency } from './params.ts';
import { apiLatencySpike } from './timing.ts';

export const deliveryFaults = [
  defineFault({
    type: 'delivery_fault',
    name: 'delivered_twice',
    description:
      'The activity that holds the write, message or decision is delivered again, and the first goes on latency_ms later.',
    targets: ['tool_execution', 'agent_message', 'decision'],
    params: z.strictObject({ latency_ms: latency.max(60_000).default(1500) }),
    lingersMs: ({ latency_ms }) => latency_ms,
    applies: ({ kind }) => kind !== 'read',
    async around(proceed, { params, redeliver, wait }) {
      redeliver();
      await wait(params.latency_ms);
      return proceed();
    },
  }),
  defineFault({
    ...apiLatencySpike,
    type: 'delivery_fault',
    name: 'delivered_late',
    description: 'The decision or message reaches the run latency_ms late.',
    targets: ['decision', 'agent_message'],
  }),
  defineFault({
    type: 'delivery_fault',
    name: 'signal_lost',
    description: 'The run sleeps on, as if the signal that tells of a decision had been lost.',
    targets: ['decision'],
    around: async () => ({ do: 'wait' }),
  }),
  defineFault({
    type: 'delivery_fault',
    name: 'event_lost',
    description: 'The event never comes, and the wait for it times out.',
    targets: ['event'],
    around: async () => undefined,
  }),
];
