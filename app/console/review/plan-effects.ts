// What a decision on one step does to the others. It follows `runtime/writes/decide.ts` and `activities/flow/commit.ts`.
import type { PlanStepState } from '../../../src/api/deciding.ts';
import type { DecisionName, Review } from '../../../src/api/resources.ts';
import { isUnsent, stands } from '../../../src/record/action-row.ts';
import { plainTitle } from '../text/values.ts';

const LIST = new Intl.ListFormat('en');

/** Empty unless the review is of a step of a plan. */
export function effectsOnPlan({ actionId, context }: Review): Partial<Record<DecisionName, string>> {
  const { plan, returnsToAgent } = context ?? {};
  if (!plan) return {};
  const own = plan.findIndex(({ id }) => id === actionId);

  /** A sentence about the other steps that pass the test, or none. */
  function say(test: (step: PlanStepState, index: number) => boolean, ofOne: string, ofMany: string): string {
    const found = (plan ?? [])
      .map((step, index) => ({ step, index }))
      .filter(({ step, index }) => index !== own && test(step, index));
    const [first] = found;
    if (found.length > 1) return `Steps ${LIST.format(found.map(({ index }) => String(index + 1)))} ${ofMany}.`;
    return first ? `“${plainTitle(first.step)}” ${ofOne}.` : '';
  }
  const approve =
    say(
      ({ status }) => status === 'in_review' || status === 'proposed',
      'has to be approved first',
      'have to be approved first',
    ) || say(isUnsent, 'goes ahead too', 'go ahead too');
  const voided = say(
    (step, index) => index > own && isUnsent(step),
    'is not changed with it, and comes back for review first',
    'are not changed with it, and come back for review first',
  );
  const cancelled = say(isUnsent, 'is cancelled too', 'are cancelled too');
  const reject = sentences(
    cancelled,
    say(({ undoable }) => undoable, 'is undone', 'are undone'),
    say((step) => stands(step) && !step.undoable, 'is done, and cannot be undone', 'are done, and cannot be undone'),
    'The plan ends there.',
  );
  return {
    approve,
    edit: voided || approve,
    send_back: returnsToAgent
      ? sentences(cancelled, 'The agent reads your words and plans again.')
      : sentences('No agent can take this up.', reject),
    reject,
  };
}

export function sentences(...parts: (string | undefined)[]): string {
  return parts.filter(Boolean).join(' ');
}
