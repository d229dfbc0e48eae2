import type { VNode } from 'preact';
import type { Cause } from '../../../src/api/causes.ts';
import type { Run } from '../../../src/api/resources.ts';
import { pathOf } from '../data/api.ts';
import { TimeLeft } from '../parts/time.tsx';
import type { Tone } from '../text/statuses.ts';
import { dateAndTime } from '../text/time.ts';
import { plainMessage } from '../text/values.ts';

/** The waits that a flow or a policy asks for. Any other is a sign of trouble. */
const ORDINARY = ['review', 'message', 'hold', 'event', 'sleep'];

function headingOf({ status, closedAt, why = [] }: Run): [string, Tone] {
  if (closedAt) return ['Why it stopped', status === 'failed' ? 'bad' : 'plain'];
  return why.every(({ code }) => ORDINARY.includes(code))
    ? ['What it waits for', 'accent']
    : ['Why it is held up', 'warn'];
}

export function Why({ run }: { run: Run }): VNode | null {
  if (!run.why) return null;
  const [heading, tone] = headingOf(run);
  // A rejection or a cancel is somebody's decision, and needs no mending.
  const needsFix = !run.closedAt || run.status === 'failed';
  return (
    <section class="sheet padded why-still">
      <h2 class={tone}>{heading}</h2>
      <ul>
        {run.why.map((cause) => (
          <li key={cause.reviewId ?? cause.message}>
            <div>
              <p dir="auto">{plainMessage(cause.message)}</p>
              {needsFix && <p class="muted">{cause.fix}</p>}
            </div>
            <Onward cause={cause} />
          </li>
        ))}
      </ul>
      {run.stack && <code class="text">{run.stack.map((frame) => `at ${frame}`).join('\n')}</code>}
    </section>
  );
}

function Onward({ cause: { until, reviewId, runId } }: { cause: Cause }): VNode {
  return (
    <>
      {until && (
        <p class="caption">
          Until {dateAndTime(until)} · <TimeLeft until={until} />
        </p>
      )}
      {reviewId && (
        <a class="button small" href={pathOf('reviews', reviewId)}>
          Go to the review
        </a>
      )}
      {runId && (
        <a class="button small" href={pathOf('runs', runId)}>
          Go to the other write
        </a>
      )}
    </>
  );
}
