import type { VNode } from 'preact';
import type { ActionRecord } from '../../../src/api/resources.ts';
import { plainMessage, plainTitle } from '../text/values.ts';
import { WatchedNote } from '../watching/watched.tsx';
import { UndoControl } from './undo-control.tsx';

/** For these, the status alone does not say why. */
const EXPLAINED = ['denied', 'refused', 'unknown', 'undo_failed'];

export function ActionList({ actions }: { actions: ActionRecord[] }): VNode {
  return (
    <ul class="actions">
      {actions.map((action) => (
        <li key={action.id}>
          <div>
            <bdi>{plainTitle(action)}</bdi>
            {action.error && EXPLAINED.includes(action.status) && (
              <p class="caption">{plainMessage(action.error.message)}</p>
            )}
            <WatchedNote watched={action.watched} />
          </div>
          <UndoControl action={action} />
        </li>
      ))}
    </ul>
  );
}
