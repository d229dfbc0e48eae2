import { assigneeIn, personIn } from '../../../src/api/person.ts';
import type { DecisionName, Identity, Review, ReviewContext } from '../../../src/api/resources.ts';
import { BUILT_IN_STEPS, WAIT_STEP } from '../../../src/record/message.ts';
import { holdsRole } from '../data/identity.ts';
import { label } from '../text/values.ts';
import { effectsOnPlan, sentences } from './plan-effects.ts';

export interface Choice {
  decision: DecisionName;
  name: string;
  key?: string;
  /** The button that sends it. */
  confirm: string;
  consequence: string;
  look?: 'primary' | 'danger';
  /** The label of a text that must be given. Otherwise there is room for a note. */
  asks?: string;
  supplies?: 'input' | 'output';
}

type Wording = Omit<Choice, 'decision'>;

const AFTER_READING = 'The agent reads the new message first. If it then asks for the same, this goes ahead.';

function isInterrupted({ actionId, context }: Review): boolean {
  return actionId !== undefined && unreadIn(context).length > 0;
}

function approve(review: Review): Wording {
  const { approvals, decisions, actionId, undoWithinMs, holdMs } = review;
  const goesAhead =
    actionId && !undoWithinMs && !holdMs ? 'It goes ahead, and cannot be undone.' : 'It goes ahead as shown.';
  const final = isInterrupted(review) ? AFTER_READING : goesAhead;
  const consequence = decisions.length + 1 < approvals ? 'Nothing happens until someone else approves it too.' : final;
  return { name: 'Approve', key: 'a', confirm: 'Confirm approval', look: 'primary', consequence };
}

function edit(review: Review): Wording {
  const { approvals } = review;
  const consequence =
    approvals > 1
      ? `The changed version then needs ${approvals} approvals of its own.`
      : isInterrupted(review)
        ? AFTER_READING
        : 'Your version is checked against the rules again, and then goes ahead.';
  const confirm = approvals > 1 ? 'Submit changes' : 'Approve with changes';
  return { name: 'Edit', key: 'e', confirm, supplies: 'input', consequence };
}

function reject({ kind }: Review): Wording {
  const consequence = kind === 'escalation' ? 'The run ends here.' : 'It does not go ahead.';
  return { name: 'Reject', key: 'r', confirm: 'Confirm rejection', look: 'danger', asks: 'Reason', consequence };
}

function answer(review: Review): Wording {
  // Where trying again may do, that is the first choice, and has the key.
  const place = review.allowedDecisions.includes('retry') ? { key: 's' } : ({ key: 'a', look: 'primary' } as const);
  const common = { ...place, confirm: 'Send answer', asks: 'Your answer' };
  if (review.step === WAIT_STEP)
    return { ...common, name: 'Wait on', consequence: 'The run waits for another event, if its time is not up.' };
  return isHandedOver(review)
    ? { ...common, name: 'Answer', consequence: 'Your words become the result of this step.' }
    : { ...common, name: 'Answer the agent', consequence: 'The agent reads your answer and carries on.' };
}

function retry({ kind, expected, outage }: Review): Wording {
  const common = { name: 'Retry', key: 'a', confirm: 'Retry now', look: 'primary' } as const;
  if (expected !== undefined) return { ...common, consequence: 'This overwrites the later change shown above.' };
  if (kind !== 'escalation') return { ...common, consequence: 'Belay makes another attempt.' };
  const from = outage?.name ? 'from before that call' : 'where it stopped';
  return { ...common, consequence: `The run goes on ${from}. No agent is told anything, and no write is repeated.` };
}

function resolve({ kind }: Review): Wording {
  if (kind === 'escalation') {
    const consequence = 'The run goes on with your result as that of this step.';
    return { name: 'Supply the result', key: 'e', confirm: 'Use this result', supplies: 'output', consequence };
  }
  const consequence = 'Belay changes nothing more. Choose this if you have put it right yourself, or it may stand.';
  return { name: 'Mark as dealt with', key: 'e', confirm: 'Confirm', consequence };
}

const WORDINGS: Record<DecisionName, (review: Review) => Wording> = {
  ...{ approve, edit, retry, answer, resolve },
  send_back: ({ context }) => ({
    ...{ name: 'Send back', key: 's', confirm: 'Send to the agent', asks: 'What should the agent do differently?' },
    consequence: `This does not go ahead.${context?.plan ? '' : ` The agent reads your words and ${context?.outside ? 'may try' : 'tries'} again.`}`,
  }),
  reject,
  applied: () => ({
    ...{ name: 'Yes, it happened', key: 'y', confirm: 'Confirm that it happened', supplies: 'output' },
    consequence: 'It counts as done, and is not sent again.',
  }),
  not_applied: () => ({
    ...{ name: 'No, it did not happen', key: 'n', confirm: 'Confirm that it did not' },
    consequence: 'Belay may send it again. If it did happen after all, it would then happen twice.',
  }),
  correct: () => ({
    ...{ name: 'Yes, it was right', key: 'y', confirm: 'Confirm that it was right' },
    consequence: 'This goes on the record of how far the agent can be trusted.',
  }),
  incorrect: () => ({
    ...{ name: 'No, it was wrong', key: 'n', confirm: 'Confirm that it was wrong' },
    consequence: 'This goes on the record of how far the agent can be trusted. It undoes nothing.',
  }),
};

/** In the order of their buttons. */
export function choicesOf(review: Review): Choice[] {
  const known = Object.keys(WORDINGS) as DecisionName[];
  const effects = effectsOnPlan(review);
  return known
    .filter((decision) => review.allowedDecisions.includes(decision))
    .map((decision) => ({ decision, ...WORDINGS[decision](review) }))
    .map((choice) => ({ ...choice, consequence: sentences(choice.consequence, effects[choice.decision]) }));
}

/** A route sent the run to a person, so no agent is waiting. */
export function isHandedOver({ step }: Review): boolean {
  return step === BUILT_IN_STEPS.human;
}

export function mayDecide({ by, escalation }: Review, me: Identity): boolean {
  if (personIn(by)) return personIn(by) === me.name;
  return holdsRole(me, by) || (escalation?.done === true && holdsRole(me, escalation.to));
}

/** Why the server would refuse this decision from this person. */
export function obstacleTo(decision: DecisionName, review: Review, me: Identity): string | undefined {
  if (!mayDecide(review, me))
    return `You can read this, but only ${personIn(review.by) ?? assigneeIn(review.by) ?? `someone in ${label(review.by)}`} can decide it.`;
  if (decision === 'reject' || decision === 'send_back') return undefined;
  if (decision === 'approve' && review.invalid) return 'It would be denied, so it cannot be approved.';
  if (review.excluded.includes(me.name))
    return 'You started this run, or it is for you, so someone else has to approve it.';
  const isRepeat =
    decision === 'approve' && review.status === 'open' && review.decisions.some(({ by }) => by === me.name);
  return isRepeat ? 'You have approved this. It waits for someone else to approve it too.' : undefined;
}

/** A monitor's audit is about a whole run, and no one action or step. */
export function isOfWholeRun({ kind, action, step }: Review): boolean {
  return kind === 'audit' && !action && !step;
}

/** What the user wrote after the agent had asked. */
export function unreadIn(context: ReviewContext | undefined): ReviewContext['conversation'] {
  return context?.conversation.filter(({ unread }) => unread) ?? [];
}

/** A role as a name, or the one person who is asked. */
export function askedOf(by: string): string {
  return personIn(by) ?? assigneeIn(by) ?? label(by);
}
