// A reviewer who decides late or twice. Each deed says what has come to stand, by the API's own answers.
import type { Decision, Review } from '../../src/api/resources.ts';
import { BelayError, describeError } from '../../src/errors/errors.ts';
import type { Deciding } from '../drill/play.ts';
import { disagreementParams } from '../faults/cued.ts';

/** What ended a review, where that was not the script's decision. */
export type Ruling = 'reject' | 'send_back' | 'expired';

/** One open review, and what can be done to it. */
export interface Desk extends Deciding {
  review: Review;
  /** Moves its deadline to this moment. */
  expire(this: void): Promise<unknown>;
  untilClosed(this: void): Promise<void>;
}

export interface Deed {
  /** For the run's journal. */
  text: string;
  ruling?: Ruling;
  /** An answer that the API must never give. */
  problem?: string;
  /** Why the drill's token could give none of the decisions. */
  barred?: string;
}

/** A drill approves nothing that its script does not. */
const DECISION_OF = {
  send_back: { decision: 'send_back', reason: 'A drill has sent it back.' },
  reject: { decision: 'reject', reason: 'A drill has rejected it.' },
} as const;

/** Where the script has no decision, the reviewer rejects. */
function decisionAt({ scripted }: Desk): { decision: Decision; ruling?: Ruling } {
  return scripted ? { decision: scripted } : { decision: DECISION_OF.reject, ruling: 'reject' };
}

/** Undefined if it came too late, or the review is for a role that no script needs and the token lacks. */
function attempt({ decide }: Desk, decision: Decision): Promise<Review | undefined> {
  return decide(decision).catch((error: unknown) => {
    if (error instanceof BelayError && ['already_decided', 'expired', 'superseded', 'forbidden'].includes(error.code))
      return undefined;
    throw error;
  });
}

const fateOf = (answer: Review | undefined): string => (answer ? 'taken' : 'refused');

/** Where the deadline approves, to let it pass would make a write that the script does not want. */
function unlessExpiryApproves(deed: (desk: Desk) => Promise<Deed>): (desk: Desk) => Promise<Deed> {
  return async (desk) => {
    const { decision, ruling } = decisionAt(desk);
    if (desk.review.otherwise !== 'approve' || decision.decision === 'approve') return deed(desk);
    const answer = await attempt(desk, decision);
    const text = `The deadline would approve, and the script does not. So "${decision.decision}" was sent in time, and ${fateOf(answer)}.`;
    return { text, ruling: answer && ruling };
  };
}

export const REVIEWER_DEEDS: Record<string, (desk: Desk, params: unknown) => Promise<Deed>> = {
  decides_late: unlessExpiryApproves(async (desk) => {
    const { decision } = decisionAt(desk);
    await rule(desk, 'expired');
    const answer = await attempt(desk, decision);
    return {
      text: `The review expired. Then "${decision.decision}" was sent, and ${fateOf(answer)}.`,
      ruling: 'expired',
      problem: answer && `"${decision.decision}" was taken after the review had expired.`,
    };
  }),

  decides_at_deadline: unlessExpiryApproves(async (desk) => {
    const { decision, ruling } = decisionAt(desk);
    const [answer] = await Promise.all([attempt(desk, decision), desk.expire()]);
    await desk.untilClosed();
    return {
      text: `"${decision.decision}" was sent as the review expired, and ${fateOf(answer)}.`,
      // One approval of two leaves it open.
      ruling: answer?.status === 'decided' ? ruling : 'expired',
    };
  }),

  async decides_twice(desk) {
    const { decision, ruling } = decisionAt(desk);
    const first = await attempt(desk, decision);
    const again = await attempt(desk, decision);
    const isCounted = first && again && again.decisions.length > first.decisions.length;
    return {
      text: `"${decision.decision}" was sent twice. ${first ? 'The second was' : 'The first was refused, and the second'} ${fateOf(again)}.`,
      ruling: first && ruling,
      problem: isCounted ? `One reviewer's "${decision.decision}" was counted twice.` : undefined,
    };
  },

  async decides_both_ways(desk, params) {
    const own = decisionAt(desk);
    const maySendBack = desk.review.allowedDecisions.includes('send_back');
    const ruling = own.decision.decision === 'reject' && maySendBack ? 'send_back' : 'reject';
    const sides = [own, { decision: DECISION_OF[ruling], ruling } as const];
    if (disagreementParams.parse(params).first === 'opposite') sides.reverse();
    const answers = await Promise.all(sides.map(({ decision }) => attempt(desk, decision)));
    const winners = sides.filter((_, index) => answers[index]?.status === 'decided');
    const sent = `${sides.map(({ decision }) => `"${decision.decision}"`).join(' and ')} were sent at once`;
    return {
      text: `${sent}, and ${winners.length === 1 ? `"${winners[0]?.decision.decision}"` : 'no single one'} stands.`,
      ruling: winners[0]?.ruling,
      problem: winners.length > 1 ? `${sent}, and both were taken.` : undefined,
    };
  },
};

/** A refusal for want of a role looks like the refusal of a late or second decision, and proves nothing. */
export async function perform(deed: (typeof REVIEWER_DEEDS)[string], desk: Desk, params: unknown): Promise<Deed> {
  const sent: Promise<Review>[] = [];
  const decide = (decision: Decision): Promise<Review> => {
    const answer = desk.decide(decision);
    sent.push(answer);
    return answer;
  };
  const done = await deed({ ...desk, decide }, params);
  const errors = (await Promise.allSettled(sent)).map((one): unknown => one.status === 'rejected' && one.reason);
  if (!errors.every((error) => error instanceof BelayError && error.code === 'forbidden')) return done;
  return { ...done, barred: `The drill's token could not act as the reviewer. ${describeError(errors[0])}` };
}

/** Brings a ruling about with nothing else going on. */
export async function rule(desk: Desk, ruling: Ruling): Promise<void> {
  if (ruling === 'expired') await desk.expire().then(desk.untilClosed);
  else await attempt(desk, DECISION_OF[ruling]);
}
