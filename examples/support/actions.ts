// Writes. Each passes the gate and gets a row in the ledger. The shop honours Idempotency-Key, so a write whose
// outcome is unknown can be sent again. Each receipt has a schema, or an error page would pass for one.
import { action } from 'belay-agents';
import { z } from 'zod';
import { emailAnswers, emailIsTrue } from './guards/email.ts';
import { addressGiven, amountMeant, nothingAdded, orderGuards, orderMeant, refundAsked } from './guards/writes.ts';
import { dollars } from './money.ts';
import { shop } from './shop/client.ts';
import { Case, Email, Order, OrderId, Refund } from './shop/records.ts';
import { Ticket, ticketOf } from './ticket.ts';

export const refund = action({
  name: 'refund',
  description: 'Pay back all or part of an order. It cannot be undone.',
  inputSchema: z.object({ orderId: OrderId, amountCents: z.int().positive() }),
  title: ({ orderId, amountCents }) => `Refund ${dollars(amountCents)} on order ${orderId}`,
  // The schema keeps only what the decision rests on: if any of it changes during a review, the reviewer is asked again.
  snapshotSchema: Order.pick({ customer: true, item: true, refundableCents: true }),
  snapshot: ({ orderId }, context) => shop.order(orderId, context),
  guards: {
    ...orderGuards,
    withinBalance: ({ input, before }) =>
      input.amountCents <= before.refundableCents || `Only ${dollars(before.refundableCents)} is left on the order.`,
    refundAsked,
    orderMeant: orderMeant('delivered'),
    amountMeant,
  },
  preview: ({ input, before }) => ({ ...before, refundableCents: before.refundableCents - input.amountCents }),
  // A ticket that arrives twice pays once.
  key: ({ orderId }, context) => `${orderId}:${ticketOf(context).caseId}`,
  resource: ({ orderId }) => `order:${orderId}`,
  execute: ({ orderId, amountCents }, context) => shop.refund(orderId, amountCents, context),
  outputSchema: Refund,
  ifUnknown: 'retry',
  undo: 'never',
});

export const changeAddress = action({
  name: 'changeAddress',
  description: 'Change where an order is sent, until it has shipped.',
  inputSchema: z.object({ orderId: OrderId, address: z.string().trim().min(5).max(200) }),
  title: ({ orderId, address }) => `Send order ${orderId} to ${address}`,
  snapshotSchema: Order.pick({ customer: true, status: true, address: true }),
  snapshot: ({ orderId }, context) => shop.order(orderId, context),
  guards: {
    ...orderGuards,
    notShipped: ({ before }) => before.status === 'processing' || `The order has been ${before.status}.`,
    orderMeant: orderMeant('processing'),
    addressGiven,
  },
  resource: ({ orderId }) => `order:${orderId}`,
  execute: ({ orderId, address }, context) => shop.changeAddress(orderId, address, context),
  outputSchema: Order,
  ifUnknown: 'retry',
  undo: {
    within: '24h',
    execute: ({ input, before }, context) => shop.changeAddress(input.orderId, before.address, context),
    outputSchema: Order,
    ifUnknown: 'retry',
  },
});

export const RESTORE_WINDOW = '48 hours';

export const closeCase = action({
  name: 'closeCase',
  description: `Close the ticket's case. A reply from the customer within ${RESTORE_WINDOW} restores it.`,
  inputSchema: Ticket.pick({ caseId: true }),
  title: ({ caseId }) => `Close case ${caseId}`,
  snapshotSchema: Case,
  snapshot: ({ caseId }, context) => shop.case(caseId, context),
  guards: {
    ownCase(call) {
      const { caseId, from } = ticketOf(call);
      return (call.input.caseId === caseId && (call.before.customer ?? from) === from) || 'That is another case.';
    },
    nothingAdded,
  },
  // Closing it again must not start the window again. An undo frees the key.
  key: ({ caseId }) => caseId,
  resource: ({ caseId }) => `case:${caseId}`,
  execute: ({ caseId }, context) => shop.closeCase(caseId, ticketOf(context).from, context),
  outputSchema: Case,
  ifUnknown: 'retry',
  undo: {
    within: RESTORE_WINDOW,
    execute: ({ input }, context) => shop.reopenCase(input.caseId, context),
    outputSchema: Case,
    ifUnknown: 'retry',
  },
});

export const emailCustomer = action({
  name: 'emailCustomer',
  description: 'Answer the customer who wrote the ticket.',
  // There is no recipient to choose, so no model can be talked into another.
  inputSchema: z.object({ subject: z.string().min(1).max(200), body: z.string().min(1).max(4000) }),
  title: ({ subject }) => `Email the customer: ${subject}`,
  guards: { emailIsTrue, emailAnswers, nothingAdded },
  execute(email, context) {
    const { caseId, from } = ticketOf(context);
    return shop.sendEmail({ ...email, caseId, customer: from }, context);
  },
  outputSchema: Email,
  ifUnknown: 'retry',
  undo: 'never',
});

/** What the resolver proposes, in the order in which a plan runs them: first what can be taken back. */
export const writes = [changeAddress, closeCase, refund];
