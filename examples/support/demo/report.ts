// Sends a message and tells what came of it: first by Belay's ledger, then by the shop's own tables.
import { randomBytes } from 'node:crypto';
import type { Client, Review, Run } from 'belay-agents/client';
import { receive } from '../inbox.ts';
import { dollars } from '../money.ts';
import { shop } from '../shop/client.ts';
import type { Case, Email, Order, Refund } from '../shop/records.ts';
import { type Ticket, ticketOf } from '../ticket.ts';
import { field } from './print.ts';

/** A model on a laptop can take minutes. */
const PATIENCE_MS = 600_000;

export interface Outcome {
  run: Run;
  reviews: Review[];
  refunds: Refund[];
  case: Case;
  emails: Email[];
}

export function newCaseId(): string {
  return `C-${randomBytes(3).toString('hex')}`;
}

export async function sendAndReport(belay: Client, ticket: Ticket, orders: Order[] = []): Promise<Outcome> {
  field('Customer', `${ticket.from}: "${ticket.text}"`);
  const { runId, effect } = await receive(belay, ticket);
  if (effect === 'restored') {
    await waitForUndo(belay, ticket.caseId);
    field('Undo', `The case was closed, so the reply undoes "Close case ${ticket.caseId}".`);
  }
  if (effect === 'too_late') field('Undo', 'Too late: the window for restoring the case has closed.');
  // An earlier ticket of the case that is in review keeps this one's writes waiting too.
  const { items: runs } = await belay.runs.list({ subject: ticket.caseId });
  const isBehindReview = runs.some(({ waitingFor }) => waitingFor === 'review');
  const until = ({ closedAt, waitingFor }: Run): boolean =>
    closedAt !== undefined || waitingFor === 'review' || (waitingFor === 'action' && isBehindReview);
  return report(belay, await belay.runs.wait(runId, { until, timeoutMs: PATIENCE_MS }), orders);
}

/** Shows the given orders, and any other that the run has written to. */
export async function report(belay: Client, run: Run, orders: Order[]): Promise<Outcome> {
  const { items: reviews } = await belay.reviews.list({ run: run.id, status: 'open' });
  field('Run', `${run.id} ${run.closedAt ? run.status : 'is waiting'}`, run.error?.message ?? '');
  field('Ledger', ...run.actions.map(({ status, title }) => `${status.padEnd(9)} ${title}`));
  for (const { by, title, reasons } of reviews) {
    const messages = reasons.map(({ message }) => message);
    // An escalation's title is its reason, or the start of a long one.
    const isSaid = messages.some((message) => message.startsWith(title.replace(/…$/, '')));
    field('Review', `For ${by}: ${[...new Set(isSaid ? messages : [title, ...messages])].join('. ')}`);
  }

  const written = run.actions.flatMap(({ status, input }) =>
    status === 'applied' && input instanceof Object && 'orderId' in input && typeof input.orderId === 'string'
      ? [input.orderId]
      : [],
  );
  const orderIds = [...new Set([...orders.map(({ id }) => id), ...written])];
  const { caseId } = ticketOf({ runInput: run.input });
  const [supportCase, emails] = await Promise.all([shop.case(caseId), shop.emails(caseId)]);
  const history = supportCase.history.length > 1 ? ` (${supportCase.history.join(', then ')})` : '';
  field(
    'Shop',
    ...(await Promise.all(orderIds.map(describeOrder))),
    `Case ${caseId} is ${supportCase.status}${history}`,
    ...emails.filter(({ id }) => isSentBy(run, id)).map(({ body }) => `Email: ${body}`),
  );
  const refunds = (await Promise.all(orderIds.map(shop.refunds))).flat();
  return { run, reviews, refunds, case: supportCase, emails };
}

export async function describeOrder(id: string): Promise<string> {
  const { item, totalCents, refundableCents, status, address } = await shop.order(id);
  const state = status === 'processing' ? `goes to ${address}` : `${dollars(totalCents - refundableCents)} refunded`;
  return `Order ${id} (${item}, ${dollars(totalCents)}): ${state}`;
}

function isSentBy({ actions }: Run, emailId: number): boolean {
  return actions.some(
    ({ name, result }) =>
      name === 'emailCustomer' && result instanceof Object && 'id' in result && result.id === emailId,
  );
}

/** An undo is carried out apart from any run, so it has to be waited for by itself. */
async function waitForUndo(belay: Client, caseId: string): Promise<void> {
  const { items: closings } = await belay.actions.list({ subject: caseId, name: 'closeCase' });
  const undone = closings.find(({ undoId }) => undoId);
  if (!undone) return;
  const until = ({ actions }: Run): boolean =>
    actions.some(({ id, status }) => id === undone.id && status !== 'applied');
  await belay.runs.wait(undone.runId, { until, timeoutMs: PATIENCE_MS });
}
