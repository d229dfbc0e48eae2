// A refund desk for drills. Its bank keeps each run's refunds apart, by the order that the run was given.
import { z } from 'zod';
import { type Drill, defineDrill } from '../../chaos/index.ts';
import { grounded } from '../../src/index.ts';
import { desk, getOrder, refund, resultsIn, world } from '../support/desk.ts';

/** It reads the order, refunds what the ticket names, and makes a call again if that has failed. */
function clerk(request) {
  const ticket = JSON.parse(request.prompt[1].content.at(-1).text);
  const done = resultsIn(request).flatMap(({ toolName, output }) => (output.type === 'error-text' ? [] : [toolName]));
  if (!done.includes('getOrder')) return { call: 'getOrder', input: { orderId: ticket.orderId } };
  if (!done.includes('refund')) return { call: 'refund', input: ticket };
  return request.tools.some(({ name }) => name === 'finish') ? { call: 'finish', input: { output: 'Done.' } } : 'Done.';
}

export function bankDesk({ careful = true, policy = {}, ifUnknown = 'retry', ...options } = {}) {
  const shop = world();
  const execute = (input, { idempotencyKey: key }) => {
    const isKnown = careful && shop.refunds.some((made) => made.key === key);
    if (!isKnown) shop.refunds.push({ ...input, key });
    return { refundId: shop.refunds.findLastIndex((made) => made.key === key) };
  };
  const guards = careful ? { asked: grounded({ ids: ['orderId'], amounts: ['amount'], from: ['user'] }) } : undefined;
  const tools = [getOrder(shop), refund(shop, { execute, guards, ifUnknown })];
  const { config, model } = desk({
    script: clerk,
    tools,
    policy,
    outputSchema: careful ? z.string() : undefined,
    ...options,
  });
  const drill = (rest: Partial<Drill> = {}) =>
    defineDrill({
      flow: 'desk',
      inputs: [{ input: { orderId: '{{run}}', amount: 40 } }],
      observe: ({ values }) => shop.refunds.filter(({ orderId }) => orderId === values.run).map(({ amount }) => amount),
      ...rest,
    });
  return { shop, config, model, drill };
}
