// The jobs of a soak. A seed and a number fix each one.
import { drawsFrom } from '../../chaos/inject/injection.ts';
import { BANKS } from '../crash/record.ts';
import { actionOf, type Intent, REVIEWED_ABOVE } from './record.ts';

/** With the least and the most payments that each has. All but `outside` are flows. */
const KINDS = {
  agent: [1, 1],
  team: [2, 3],
  list: [3, 6],
  plan: [2, 3],
  event: [1, 1],
  outside: [1, 1],
} as const;

const MEDDLINGS = {
  agent: ['message', 'message', 'cancel', 'cancel with undo', 'undo', 'nothing'],
  team: ['message', 'cancel with undo', 'undo', 'nothing', 'nothing', 'nothing'],
  list: ['message', 'cancel', 'cancel with undo', 'undo', 'nothing', 'nothing'],
  plan: ['cancel with undo', 'undo', 'nothing', 'nothing'],
  event: ['undo', 'nothing', 'nothing'],
  outside: ['undo', 'nothing', 'nothing'],
} as const;

export interface Job {
  /** Also its run's id, or the subject of its outside calls. */
  id: string;
  kind: keyof typeof KINDS;
  payments: Intent[];
  meddling: (typeof MEDDLINGS)[keyof typeof MEDDLINGS][number];
  /** When the message, the cancel or the event is sent. */
  afterMs: number;
}

export function oneOf<Item>(items: readonly Item[], random: () => number): Item {
  return items[Math.floor(random() * items.length)] as Item;
}

export function between(least: number, most: number, random: () => number): number {
  return least + Math.floor(random() * (most - least + 1));
}

export function planJob(seed: number, number: number): Job {
  const random = drawsFrom(seed, 'job', number);
  const id = `job-${number}`;
  const kind = oneOf(Object.keys(KINDS) as Job['kind'][], random);
  const meddling = oneOf(MEDDLINGS[kind], random);
  const [least, most] = KINDS[kind];
  const asked = Array.from({ length: between(least, most, random) }, (_, index) => {
    const isReviewed = random() < 0.3;
    const amount = between(100, 900, random) + (isReviewed ? REVIEWED_ABOVE : 0);
    const answer = isReviewed ? oneOf(['approve', 'approve', 'edit', 'reject'] as const, random) : 'approve';
    const action = actionOf(oneOf(BANKS, random), random() < 0.15);
    const finalAmount = answer === 'edit' ? between(10, 90, random) : amount;
    return { job: id, action, account: `${id}-${index}`, amount, answer, finalAmount };
  });
  const isPlanRejected = kind === 'plan' && asked.some(({ answer }) => answer === 'reject');
  const payments = asked.map((payment): Intent => {
    const isRejected = isPlanRejected || payment.answer === 'reject';
    const wanted = isRejected ? 'no' : meddling.startsWith('cancel') ? 'maybe' : 'yes';
    return { ...payment, wanted, isUndone: meddling.endsWith('undo') };
  });
  return { id, kind, payments, meddling, afterMs: between(0, 2000, random) };
}
