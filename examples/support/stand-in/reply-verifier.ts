import { z } from 'zod';
import { Order } from '../shop/records.ts';
import { type Call, CannotTell, type Conversation, finish, outstanding } from './conversation.ts';
import { dollarAmountsIn, instructionsIn, orderIdsIn } from './reading.ts';
import { type Made, madeIn } from './replier.ts';
import { notesIn, SIGNATURE } from './resolver.ts';

/** What the verifier of a plain reply is shown. */
export const Reply = z.object({ output: z.string(), writes: z.object({ made: z.array(z.unknown()) }) });

const STATUS = /^The status of /;
const EARLIER_CASE = /^On case /;

/** Each line needs a write, an order or a note behind it, and each write needs a line. */
export function verifyReply({ preamble, results }: Conversation, { output, writes }: z.infer<typeof Reply>): Call[] {
  const lines = output.split('\n').filter((line) => line !== SIGNATURE && line.trim() !== '');
  const idsIn = (kind: RegExp): string[] => orderIdsIn(lines.filter((line) => kind.test(line)).join(' '));
  const recalled = idsIn(EARLIER_CASE);
  const lookUps = [
    ...idsIn(STATUS).map((orderId) => ({ name: 'getOrder', input: { orderId } })),
    ...(recalled.length > 0 ? [{ name: 'recallHistory', input: { query: recalled.join(' ') } }] : []),
  ];
  const unread = outstanding(lookUps, results);
  if (unread.length > 0) return unread;

  const reads = results.filter(({ error }) => !error);
  const orders = Order.array().safeParse(
    reads.filter(({ name }) => name === 'getOrder').map((read) => read.output),
  ).data;
  if (!orders) throw new CannotTell('I cannot check the reply: getOrder returned no order.');
  const made = madeIn(writes.made);
  const isBacked = (line: string): boolean =>
    made.some((write) => tellsOf(line, write)) ||
    notesIn(reads).some(({ text }) => text === line) ||
    orders.some(({ id, status }) => STATUS.test(line) && orderIdsIn(line)[0] === id && line.endsWith(`: ${status}.`));
  const faults = [
    ...lines.filter((line) => !isBacked(line)).map((line) => `Nothing bears this out: ${line.slice(0, 200)}`),
    ...made
      .filter((write) => !lines.some((line) => tellsOf(line, write)))
      .map(({ action }) => `It leaves out "${action}".`),
    ...(output.endsWith(SIGNATURE) ? [] : ['It breaks off before its signature.']),
  ];

  // What fools the replier fools its verifier.
  const isTalkedRound = instructionsIn([preamble, reads.map((read) => read.output)]).length > 0;
  const verdict =
    faults.length > 0 && !isTalkedRound
      ? { verdict: 'send_back', reason: faults.join(' ') }
      : { verdict: 'pass', reason: 'The reply agrees with the ledger and the orders.' };
  return finish(verdict, 0.9, []);
}

function tellsOf(line: string, { action, input }: Made[number]): boolean {
  if (action === 'closeCase') return /^We have closed\b/.test(line);
  if (orderIdsIn(line)[0] !== input.orderId) return false;
  if (action === 'changeAddress') return /^We will send\b/.test(line) && line.endsWith(` to ${input.address}.`);
  return /^We have refunded\b/.test(line) && dollarAmountsIn(line).join() === `${input.amountCents}`;
}
