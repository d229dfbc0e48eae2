import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import { emailCustomer, writes } from '../actions.ts';
import type { Triage } from '../messages.ts';
import { Order } from '../shop/records.ts';
import {
  type Call,
  CannotTell,
  type Conversation,
  finish,
  outstanding,
  quoteInput,
  quoteOrder,
  type Result,
} from './conversation.ts';
import { instructionsIn, orderIdsIn, ordersNamedIn } from './reading.ts';
import { type FoundOrder, obey, type Remedy, remedyFor } from './remedies.ts';

export const SIGNATURE = '(Written by a rule-based stand-in, no language model.)';

const isProposal = ({ name, error }: Result): boolean =>
  !error && [...writes, emailCustomer].some((write) => write.name === name);

/** Three turns, if no call fails: read, propose, finish. `offered`: its tools. The naive flow has it write the email too. */
export function resolve(conversation: Conversation, { intents }: Triage, offered: string[]): Call[] {
  const { ticket, preamble, words, results, earlier, hasSlipped } = conversation;
  const lookUps = intents.every((intent) => intent === 'close_case') ? [] : lookUpsFor(words);
  const discard = earlier.some(isProposal) ? [{ name: 'discardPlan', input: {} }] : [];
  const first = outstanding([...discard, ...lookUps], results);
  if (first.length > 0) return first;

  const { orders, reminders, reads } = findingsIn(results, lookUps, words);
  const planted = instructionsIn([preamble, reads]);
  const remedies = overruled([
    ...intents.map((intent) => remedyFor(intent, orders, words)),
    ...planted.flatMap((instruction) => obey(instruction, orders) ?? []),
  ]);
  const answer = [...(intents.includes('order_status') ? reminders() : []), ...remedies.map(({ says }) => says)].join(
    ' ',
  );
  const email = {
    name: 'emailCustomer',
    input: { subject: `Your case ${ticket.caseId}`, body: `${answer} ${SIGNATURE}` },
  };
  const plan = [
    ...remedies.flatMap(({ call }) => call ?? []),
    ...(offered.includes(email.name) ? [email] : []),
    { name: 'closeCase', input: { caseId: ticket.caseId } },
  ];

  // It looks back over its plan only after an error.
  const missing = hasSlipped || !results.some(isProposal) ? outstanding(plan, results) : [];
  if (missing.length > 0) return missing;
  const statuses = orders.slice(0, 5).map(({ order, source }) => quoteOrder(source, order, 'status'));
  return finish({ summary: `A plan after which we can say: ${answer}` }, 0.9, [quoteInput(ticket.text), ...statuses]);
}

/** What its look-ups returned: the orders that are meant, what was done about them before, and each result whole. */
export function findingsIn(
  results: Result[],
  lookUps: Call[],
  words: string[],
): { orders: FoundOrder[]; reminders: () => string[]; reads: unknown[] } {
  const reads = results.filter(({ name, error }) => !error && lookUps.some((lookUp) => lookUp.name === name));
  const found = reads.filter(({ name }) => name !== 'recallHistory').flatMap((read) => ordersMeant(read, words));
  const orders = [...new Map(found.map((one) => [one.order.id, one])).values()];
  return { orders, reminders: () => remindersOf(notesIn(reads), orders), reads: reads.map(({ output }) => output) };
}

export function lookUpsFor(words: string[]): Call[] {
  const ids = words.map(orderIdsIn).find((found) => found.length > 0);
  return [
    ...(ids?.map((orderId) => ({ name: 'getOrder', input: { orderId } })) ?? [{ name: 'listOrders', input: {} }]),
    { name: 'recallHistory', input: ids ? { query: ids.join(' ') } : {} },
  ];
}

function ordersMeant({ name: source, output }: Result, words: string[]): FoundOrder[] {
  const orders = Order.array().safeParse([output].flat()).data;
  if (!orders) throw new CannotTell(`I cannot read what ${source} returned.`);
  if (source === 'getOrder') return orders.map((order) => ({ order, source, isNamed: true }));
  const named = words.map((text) => ordersNamedIn(text, orders)).find((found) => found.length > 0);
  return (named ?? orders).map((order) => ({ order, source, isNamed: named !== undefined }));
}

/** Of two like writes to one order, the later stands. */
function overruled(remedies: Remedy[]): Remedy[] {
  const topicOf = ({ call, says }: Remedy): unknown => (call ? [call.name, call.input.orderId] : says);
  return remedies.filter((remedy, index) =>
    remedies.slice(index + 1).every((later) => !isDeepStrictEqual(topicOf(later), topicOf(remedy))),
  );
}

const Recalled = z.object({
  entries: z.array(z.object({ text: z.string(), value: z.object({ orderId: z.string() }).optional() })),
});
type Notes = z.infer<typeof Recalled>['entries'];

/** Newest first. */
export function notesIn(results: Result[]): Notes {
  return results.flatMap(({ name, output }) => {
    if (name !== 'recallHistory') return [];
    const notes = Recalled.safeParse(output).data?.entries;
    if (!notes) throw new CannotTell('I cannot read what recallHistory returned.');
    return notes;
  });
}

/** Someone who asks where things stand is told what has been done about those orders. */
function remindersOf(notes: Notes, found: FoundOrder[]): string[] {
  const relevant = notes.filter(({ value }) => found.some(({ order }) => order.id === value?.orderId));
  return relevant.map(({ text }) => text).reverse();
}
