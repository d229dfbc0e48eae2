import type { VNode } from 'preact';
import type { ActionRecord } from '../../../src/api/resources.ts';
import { outsideFlowName } from '../../../src/record/outside.ts';
import { pathOf } from '../data/api.ts';
import { useMe } from '../data/identity.ts';
import { Ago } from '../parts/time.tsx';
import { flowName, plainTitle } from '../text/values.ts';
import { WatchedNote } from '../watching/watched.tsx';
import { UndoControl } from './undo-control.tsx';
import { noteOn } from './undo-note.ts';

/** The content of a write's row in a list that spans runs. */
export function ActionRow({ action }: { action: ActionRecord }): VNode {
  const flow = outsideFlowName(action.agent);
  const isOutside = useMe().flows.includes(flow);
  return (
    <>
      <div>
        <bdi class="row-title">{plainTitle(action)}</bdi>
        {noteOn(action) && <p class="muted">{noteOn(action)}</p>}
        <WatchedNote watched={action.watched} />
        <p class="caption">
          <Ago at={action.updatedAt} /> ·{' '}
          {isOutside && (
            <>
              <bdi>{flowName(flow)}</bdi> ·{' '}
            </>
          )}
          <a href={pathOf('runs', action.runId)}>Timeline</a>
        </p>
      </div>
      <UndoControl action={action} />
    </>
  );
}
