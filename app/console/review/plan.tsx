import type { VNode } from 'preact';
import type { PlanStepState } from '../../../src/api/deciding.ts';
import type { Review } from '../../../src/api/resources.ts';
import { pathOf } from '../data/api.ts';
import { useMayReadRun } from '../data/use-run.ts';
import { Badge } from '../parts/badge.tsx';
import { Value } from '../parts/value.tsx';
import { actionStatus } from '../text/statuses.ts';
import { plainTitle } from '../text/values.ts';
import { choicesOf } from './choices.ts';
import { effectsOnPlan } from './plan-effects.ts';

type Step = Pick<PlanStepState, 'title' | 'input'> & Partial<PlanStepState>;

export function Plan({ review }: { review: Review }): VNode {
  const { related = [], context, actionId } = review;
  const proposed = actionId ? [] : (context?.statements.findLast(({ plan }) => plan.length > 0)?.plan ?? []);
  const steps: Step[] = context?.plan ?? proposed;
  return (
    <div class="plan">
      {steps.length > (actionId ? 1 : 0) && (
        <section>
          <h3>{actionId ? 'The whole plan, in order' : 'The plan that was proposed'}</h3>
          <ol class="steps">
            {steps.map((step, index) => (
              <li key={index}>
                <PlanStep step={step} isThis={actionId !== undefined && step.id === actionId} />
              </li>
            ))}
          </ol>
          {review.status === 'open' && <Effects review={review} />}
        </section>
      )}
      {related.length > 0 && (
        <section>
          <h3>Related actions</h3>
          <ul class="actions">
            {related.map((action) => (
              <li key={action.id}>
                <RelatedTitle runId={action.runId} title={plainTitle(action)} />
                <Badge status={actionStatus(action.status)} />
              </li>
            ))}
          </ul>
        </section>
      )}
    </div>
  );
}

function PlanStep({ step, isThis }: { step: Step; isThis: boolean }): VNode {
  const line = (
    <>
      <bdi>{plainTitle(step)}</bdi>{' '}
      {step.status && <Badge status={isThis ? ['This review', 'accent'] : actionStatus(step.status)} />}{' '}
      {step.stale && <Badge status={['May be out of date', 'warn']} />}
    </>
  );
  if (isThis) return <p class="is-this">{line}</p>;
  return (
    <details>
      <summary>{line}</summary>
      <div class="panel">
        <Value value={step.input} />
      </div>
    </details>
  );
}

function Effects({ review }: { review: Review }): VNode | null {
  const effects = effectsOnPlan(review);
  const choices = choicesOf(review).filter(({ decision }) => effects[decision]);
  if (choices.length === 0) return null;
  return (
    <dl class="effects">
      {choices.map(({ decision, name }) => (
        <div key={decision}>
          <dt>{name}</dt>
          <dd>{effects[decision]}</dd>
        </div>
      ))}
    </dl>
  );
}

/** Another run's write is shown to whoever decides, who may have no right to that run. */
function RelatedTitle({ runId, title }: { runId: string; title: string }): VNode {
  const text = <bdi>{title}</bdi>;
  return useMayReadRun(runId) ? <a href={pathOf('runs', runId)}>{text}</a> : text;
}
