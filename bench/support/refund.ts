// The refund run, for every runtime alike: model, read, model, HTTP write, model. The model is an instant stand-in.

export const INSTRUCTIONS = 'Resolve the ticket. If it names no amount, refund 40.';

export interface Ticket {
  orderId: string;
  amount?: number;
  /** A long run reads this many pages of 4 KB, or makes this many refunds, one a turn. */
  pages?: number;
  refunds?: number;
}

export interface Lookup {
  orderId: string;
  page?: number;
}

export interface Refund {
  orderId: string;
  amount: number;
  part?: number;
}

export interface Progress {
  page?: number;
  part?: number;
}

export type Turn = { tool: 'getOrder'; input: Lookup } | { tool: 'refund'; input: Refund } | { text: string };

/** It looks at the last result alone, so that it costs the same on every turn. */
export function nextTurn({ orderId, amount = 40, pages = 1, refunds = 1 }: Ticket, last: Progress = {}): Turn {
  const { page = 0, part = 0 } = last;
  if (part === 0 && page < pages)
    return { tool: 'getOrder', input: pages > 1 ? { orderId, page: page + 1 } : { orderId } };
  if (part < refunds) return { tool: 'refund', input: { orderId, amount, part: part + 1 } };
  return { text: 'Your refund is on its way.' };
}

export function getOrder({ orderId, page }: Lookup): Progress & { orderId: string; total: number; notes?: string } {
  return page ? { orderId, total: 9000, page, notes: `${page} `.padEnd(4096, 'x') } : { orderId, total: 9000, page: 1 };
}

export async function refund({ orderId, amount, part }: Refund): Promise<Progress & { refundId: string }> {
  const response = await fetch(`${process.env.BANK_URL}/${orderId}`, {
    method: 'POST',
    body: JSON.stringify({ amount }),
  });
  return { ...((await response.json()) as { refundId: string }), part };
}
