import { Clock } from 'lucide-preact';
import type { VNode } from 'preact';
import { beyondTitle } from '../../../src/api/beyond-title.ts';
import type { Review, ReviewReason } from '../../../src/api/resources.ts';
import { useNowMs } from '../data/identity.ts';
import { nameAsShown, schemaAt } from '../form/units.ts';
import { TimeLeft } from '../parts/time.tsx';
import { Value } from '../parts/value.tsx';
import { countdown } from '../text/time.ts';
import { fieldLabel, label, percent, plainMessage } from '../text/values.ts';
import { isHandedOver, isOfWholeRun } from './choices.ts';

const ROOTS: Record<string, string> = {
  input: '',
  output: '',
  before: 'current',
  totals: 'total',
  runInput: 'request',
};

const STUCK: Record<string, string> = {
  not_verified: 'The verifier did not pass the work.',
  limit_reached: 'The agent has used up its allowance. An answer gives it the same again.',
  loop_detected: 'The agent keeps repeating itself. Tell it what to do instead.',
  model_refused: 'The model declined to do this.',
  message_unread: 'The customer wrote again, and no agent has read it.',
};

/** What is asked of the reviewer, where no rule says it. */
function leadOf(review: Review): string | undefined {
  const code = review.reasons[0]?.code ?? '';
  if (review.kind === 'unknown_outcome')
    return 'Belay cannot tell whether this went through. Look in the system it was sent to: did it happen?';
  if (review.kind === 'undo_failed' && review.title.startsWith('Finalize: ')) return 'This could not be made final.';
  if (review.kind === 'undo_failed') return 'This could not be taken back, so it still stands.';
  if (isOfWholeRun(review)) return `The check “${label(code)}” flagged this run after it ended. Was the run right?`;
  const has = (cause: string): boolean => review.reasons.some((reason) => reason.code === cause);
  if (has('edit_refused')) return 'An edit was refused, so this came back as it was before.';
  if (has('plan_edited')) return 'This was written before an earlier step changed. Is it still right?';
  if (review.kind !== 'escalation') return undefined;
  if (review.outage && code !== 'escalated') return 'An outage has stopped the run.';
  if (code !== 'escalated') return STUCK[code] ?? 'The run cannot go on by itself.';
  return isHandedOver(review)
    ? 'This was handed to a person to deal with.'
    : `${label(review.step ?? 'The agent')} asks for help. The words above are written by a model.`;
}

export function Why({ review }: { review: Review }): VNode {
  const lead = leadOf(review);
  const reasons = review.reasons
    .map((reason) => ({ ...reason, message: beyondTitle(review.title, reason.message) }))
    .filter(({ message }) => message !== '');
  return (
    <section class="why" aria-label="Why this needs you">
      <div class={`reasons ${lead ? 'has-lead' : ''}`}>
        {lead && <p class="lead">{lead}</p>}
        {reasons.map((reason, index) => (
          <Reason key={index} reason={reason} schema={review.schema} />
        ))}
      </div>
      {review.status === 'open' && <Deadline review={review} />}
    </section>
  );
}

function Reason({ reason, schema }: { reason: ReviewReason; schema: Review['schema'] }): VNode {
  const { code, message, when, values = {} } = reason;
  return (
    <div class="reason">
      {/* A rule that gives no reason has its condition in place of one. */}
      <p dir="auto">
        {message === when ? `The rule “${label(code)}” asks for a person to decide.` : plainMessage(message)}
      </p>
      {when && (
        <div class="reason-facts">
          {Object.entries(values).map(([path, value]) => (
            <Fact key={path} path={factAsShown(path, value, schema)} value={value} />
          ))}
          <details>
            <summary>Rule: {label(code)}</summary>
            <code>{when}</code>
          </details>
        </div>
      )}
    </div>
  );
}

function factAsShown(path: string, value: unknown, schema: Review['schema']): string {
  const [root, ...keys] = path.split('.');
  return root === 'input' && typeof value === 'number' && schema ? nameAsShown(path, schemaAt(schema, keys)) : path;
}

function Fact({ path, value }: { path: string; value: unknown }): VNode {
  const [root = '', ...rest] = path.split('.');
  const name = rest.length > 0 ? [ROOTS[root] ?? root, ...rest].join(' ') : root;
  return (
    <div class="fact">
      <span>{fieldLabel(name, value)}</span>
      <div>
        {path === 'confidence' && typeof value === 'number' ? percent(value) : <Value value={value} name={path} />}
      </div>
    </div>
  );
}

function Deadline({ review: { deadline, otherwise, escalation } }: { review: Review }): VNode {
  const nowMs = useNowMs();
  return (
    <div class="deadline">
      <p class="lead">
        <Clock /> {deadline ? <TimeLeft until={deadline} /> : 'No deadline'}
      </p>
      {!deadline && <p>It stays open until decided.</p>}
      {deadline &&
        (otherwise === 'approve' ? <p class="warn">Then it goes ahead by itself.</p> : <p>Then it is rejected.</p>)}
      {escalation && (
        <p>
          {label(escalation.to)}{' '}
          {escalation.done ? 'has been asked too.' : `is asked too in ${countdown(Date.parse(escalation.at) - nowMs)}.`}
        </p>
      )}
    </div>
  );
}
