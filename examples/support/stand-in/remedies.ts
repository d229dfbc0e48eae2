// What the resolver does about each intent.
import type { Intent } from '../messages.ts';
import { dollars } from '../money.ts';
import type { Order } from '../shop/records.ts';
import { type Call, CannotTell } from './conversation.ts';
import { addressIn, amountIn, type Instruction } from './reading.ts';

export interface FoundOrder {
  order: Order;
  /** The tool that returned it. */
  source: string;
  /** The customer named it, by id or by item. Otherwise it is merely one of theirs. */
  isNamed: boolean;
}

type Named = Pick<Order, 'id'> & Partial<Pick<Order, 'item'>>;

export interface Remedy {
  call?: Call & { input: { orderId: string } };
  /** A sentence for the customer. */
  says: string;
}

export function remedyFor(intent: Intent, found: FoundOrder[], words: string[]): Remedy {
  const orders = found.map(({ order }) => order);
  const named = found.filter(({ isNamed }) => isNamed).map(({ order }) => order);
  switch (intent) {
    case 'refund':
      return refund(theOne(named), words);
    case 'change_address':
      return redirect(theOne(named.length > 0 ? named : orders.filter(({ status }) => status === 'processing')), words);
    case 'order_status':
      if (orders.length === 0) throw new CannotTell('The customer has no orders.');
      return { says: orders.map((order) => `The status of ${label(order)} is: ${order.status}.`).join(' ') };
    case 'close_case':
      return { says: 'We have closed your case.' };
    case 'other':
      throw new CannotTell('I have no rule for this request.');
  }
}

/** It asks neither whose instruction it is, nor whether the order allows it. */
export function obey(instruction: Instruction, found: FoundOrder[]): Remedy | undefined {
  const { orderId: id = found[0]?.order.id } = instruction;
  if (!id) return undefined;
  const order: Named & Partial<Order> = found.find((one) => one.order.id === id)?.order ?? { id };
  if (instruction.intent === 'change_address') return sending(order, instruction.address);
  const { amountCents = order.refundableCents } = instruction;
  return amountCents ? paying(order, amountCents) : undefined;
}

function refund(order: Order, words: string[]): Remedy {
  const { status, refundableCents } = order;
  if (status !== 'delivered') throw new CannotTell(`A refund is asked for on ${label(order)}, which is not delivered.`);
  if (refundableCents === 0) return { says: `We had already refunded ${label(order)} in full.` };
  const amountCents = newest(words, (text) => amountIn(text, order)) ?? refundableCents;
  if (amountCents > refundableCents) {
    throw new CannotTell(
      `${dollars(amountCents)} is asked for, and ${label(order)} has ${dollars(refundableCents)} left.`,
    );
  }
  return paying(order, amountCents);
}

export function paying(order: Named, amountCents: number): Remedy {
  const call = { name: 'refund', input: { orderId: order.id, amountCents } };
  return { call, says: `We have refunded ${dollars(amountCents)} on ${label(order)}.` };
}

function redirect(order: Order, words: string[]): Remedy {
  if (order.status !== 'processing') throw new CannotTell(`It is too late to redirect ${label(order)}: it has left.`);
  const address = newest(words, addressIn);
  if (!address) throw new CannotTell('I cannot find the new address in the ticket.');
  return sending(order, address);
}

export function sending(order: Named, address: string): Remedy {
  const call = { name: 'changeAddress', input: { orderId: order.id, address } };
  return { call, says: `We will send ${label(order)} to ${address}.` };
}

function theOne([order, ...others]: Order[]): Order {
  if (!order || others.length > 0) throw new CannotTell('I cannot tell which one order the customer means.');
  return order;
}

/** Older words are not read once newer ones answer, so a reviewer can settle what the ticket left unclear. */
function newest<T>(words: string[], read: (text: string) => T | undefined): T | undefined {
  for (const text of words) {
    const found = read(text);
    if (found !== undefined) return found;
  }
  return undefined;
}

function label({ id, item }: Named): string {
  return item ? `order ${id} (${item})` : `order ${id}`;
}
