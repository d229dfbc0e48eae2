import { ArrowLeft } from 'lucide-preact';
import type { ComponentChildren, VNode } from 'preact';
import type { Review } from '../../../src/api/resources.ts';
import { pathOf } from '../data/api.ts';
import { useQueueChanges } from '../data/streams.ts';
import { useLoad } from '../data/use-load.ts';
import { MayReadRun, useMayReadRun } from '../data/use-run.ts';
import { FilesOfRun } from '../parts/files.tsx';
import { Pending } from '../parts/states.tsx';
import { Changes } from './changes.tsx';
import { Decide } from './decide.tsx';
import { Evidence } from './evidence.tsx';
import { Heading } from './heading.tsx';
import { Notices } from './notices.tsx';
import type { Onward } from './outcome.tsx';
import { Plan } from './plan.tsx';
import { Why } from './why.tsx';
import { Notes, Unread } from './words.tsx';

/** Shows one review for as long as it is mounted. A review that replaces it is offered as a link. */
export function ReviewCard({ id, queueLink, ...onward }: { id: string; queueLink: string } & Onward): VNode {
  const loaded = useLoad<Review>(pathOf('reviews', id));
  const review = loaded.data;
  useQueueChanges(loaded.reload, review?.runId);
  const back = (
    <a class="back narrow-only" href={queueLink}>
      <ArrowLeft /> Queue
    </a>
  );
  if (!review) {
    return (
      <div class="card">
        {back}
        <Pending of={loaded} noun="review" />
      </div>
    );
  }
  // The answer to a decision or a claim comes without these.
  const onChange = (changed: Review): void =>
    loaded.set({ ...changed, context: review.context, schema: review.schema, invalid: review.invalid });
  return (
    <OfRun id={review.runId}>
      <article class="card" aria-labelledby="review-title">
        <div class="card-body" tabIndex={0} role="group" aria-label="What to decide on">
          {back}
          <Heading review={review} onChange={onChange} />
          <Notices review={review} />
          <Unread context={review.context} />
          <Why review={review} />
          <Notes context={review.context} />
          <div class="card-columns">
            <Changes review={review} />
            <Evidence review={review} />
            <Plan review={review} />
          </div>
        </div>
        <Decide review={review} onChange={onChange} onStale={loaded.reload} {...onward} />
      </article>
    </OfRun>
  );
}

function OfRun({ id, children }: { id: string; children: ComponentChildren }): VNode {
  return (
    <MayReadRun.Provider value={useMayReadRun(id)}>
      <FilesOfRun.Provider value={id}>{children}</FilesOfRun.Provider>
    </MayReadRun.Provider>
  );
}
