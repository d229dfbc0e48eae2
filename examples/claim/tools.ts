// What the agents can read and write.
import { action, tool } from 'belay-agents';
import { z } from 'zod';
import { dollars } from '../support/money.ts';
import { Claim, HANDBOOK, insurer, Part, POLICY, Policy, REPAIR_CENTS } from './insurer.ts';

export const priceRepair = tool({
  name: 'priceRepair',
  description: 'Look up what it costs to repair one part',
  inputSchema: z.object({ part: Part }),
  outputSchema: z.object({ part: Part, costCents: z.int().positive() }),
  execute: ({ part }) => ({ part, costCents: REPAIR_CENTS[part] }),
});

export const getPolicy = tool({
  name: 'getPolicy',
  description: "Read the customer's policy",
  inputSchema: z.object({}),
  outputSchema: Policy,
  execute: () => POLICY,
});

export const readHandbook = tool({
  name: 'readHandbook',
  description: 'Read what the handbook says on a topic',
  inputSchema: z.object({ topic: z.enum(['excess', 'garage']) }),
  outputSchema: z.object({ text: z.string().min(1) }),
  execute: ({ topic }) => ({ text: HANDBOOK[topic] }),
});

export const payOut = action({
  name: 'payOut',
  description: 'Pay the claim. The customer is asked to confirm it first.',
  inputSchema: z.object({ claimId: z.string(), part: Part, amountCents: z.int().positive() }),
  title: ({ claimId, part, amountCents }) => `Pay ${dollars(amountCents)} for the ${part} on claim ${claimId}`,
  snapshotSchema: Claim,
  snapshot: ({ claimId }) => insurer.claim(claimId),
  guards: {
    ownClaim: ({ before, actor }) => before.customer === actor.id || "That is another customer's claim.",
    unpaid: ({ before }) => before.paidCents === 0 || 'The claim has been paid already.',
    covered: ({ input }) => POLICY.covers.includes(input.part) || 'The policy does not cover that part.',
    rightAmount: ({ input: { part, amountCents } }) =>
      amountCents === REPAIR_CENTS[part] - POLICY.excessCents || 'That is not the cost of the repair less the excess.',
  },
  needsNoSource: ['amountCents'],
  confirm: true,
  execute: ({ claimId, amountCents }, { idempotencyKey }) => insurer.pay(claimId, amountCents, idempotencyKey),
  outputSchema: z.object({ paidCents: z.int() }),
  ifUnknown: 'retry',
  undo: 'never',
});

export const closeClaim = action({
  name: 'closeClaim',
  description: 'Close a claim whose repair is done',
  inputSchema: z.object({ claimId: z.string() }),
  title: ({ claimId }) => `Close claim ${claimId}`,
  execute: ({ claimId }) => insurer.close(claimId),
  outputSchema: z.object({ closed: z.string() }),
  ifUnknown: 'retry',
  undo: 'never',
});
