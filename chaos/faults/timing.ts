// Faults that delay a call.
import { z } from 'zod';
import { BelayError } from '../../src/errors/errors.ts';
import { defineFault } from './define-fault.ts';
import { CODE_TARGETS, latency } from './params.ts';

export const apiLatencySpike = defineFault({
  type: 'timing_fault',
  name: 'api_latency_spike',
  description: 'The call starts latency_ms late.',
  targets: [...CODE_TARGETS, 'llm_request', 'llm_output'],
  params: z.strictObject({ latency_ms: latency.default(2000) }),
  async around(proceed, { params, wait }) {
    await wait(params.latency_ms);
    return proceed();
  },
});

export const timingFaults = [
  apiLatencySpike,
  defineFault({
    ...apiLatencySpike,
    name: 'memory_load_delay',
    description: 'The search of memory starts latency_ms late.',
    targets: ['memory_retrieval', 'tool_execution', 'llm_request', 'llm_output'],
  }),
  defineFault({
    type: 'timing_fault',
    name: 'hang',
    description: 'The call is never made. The caller waits out its time-out, or latency_ms if that is shorter.',
    targets: ['llm_request', ...CODE_TARGETS],
    params: z.strictObject({ latency_ms: latency.default(3_600_000) }),
    async around(_, { params, wait }) {
      await wait(params.latency_ms);
      throw new BelayError('call_timeout', `There was no answer within ${params.latency_ms} ms.`);
    },
  }),
];
