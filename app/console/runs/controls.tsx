import { CircleX, RotateCw, Undo2 } from 'lucide-preact';
import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { Deed } from '../../../src/api/forecast.ts';
import type { Run } from '../../../src/api/resources.ts';
import { pathOf, post } from '../data/api.ts';
import { useMe, useNowMs } from '../data/identity.ts';
import { ForecastDialog } from './forecast-dialog.tsx';

const CANCEL = { heading: 'Cancel this run?', decline: 'Let it run', path: 'cancel' };
const DEEDS = {
  cancel: { ...CANCEL, confirm: 'Cancel the run' },
  cancel_with_undo: { ...CANCEL, confirm: 'Cancel and undo' },
  undo: { heading: 'Undo what this run did?', confirm: 'Undo all of it', decline: 'Keep it', path: 'undo' },
  retry: { heading: 'Retry this run?', confirm: 'Retry the run', decline: 'Leave it', path: 'retry' },
} satisfies Record<Deed, object>;

/** What this person may do to the run as a whole. */
export function RunControls({ run }: { run: Run }): VNode | null {
  const { name, permissions } = useMe();
  const nowMs = useNowMs();
  const [deed, setDeed] = useState<Deed>();
  if (run.mode !== 'live') return null;
  const mayControl = permissions.includes('control') || (permissions.includes('start') && run.startedBy === name);
  const mayUndo = permissions.includes('undo');
  const isUndoable = run.actions.some(
    ({ status, undoId, undoUntil = '' }) => status === 'applied' && !undoId && Date.parse(undoUntil) > nowMs,
  );
  const offersUndo = mayUndo && (isUndoable || run.writes.inDoubt.length > 0 || deed === 'cancel_with_undo');
  const send = (chosen: Deed): Promise<unknown> =>
    post(`${pathOf('runs', run.id)}/${DEEDS[chosen].path}`, chosen === 'cancel_with_undo' ? { undo: true } : {});

  return (
    <div class="run-controls">
      {mayUndo && run.closedAt && isUndoable && (
        <button type="button" class="button" onClick={() => setDeed('undo')}>
          <Undo2 /> Undo all
        </button>
      )}
      {mayControl && run.status === 'failed' && (
        <button type="button" class="button primary" onClick={() => setDeed('retry')}>
          <RotateCw /> Retry
        </button>
      )}
      {mayControl && !run.closedAt && (
        <button type="button" class="button danger" onClick={() => setDeed('cancel')}>
          <CircleX /> Cancel run
        </button>
      )}
      {deed && (
        <ForecastDialog
          {...{ ...DEEDS[deed], deed }}
          runId={run.id}
          send={() => send(deed)}
          onClose={() => setDeed(undefined)}
        >
          {DEEDS[deed].path === 'cancel' && offersUndo && (
            <label class="check option">
              <input
                type="checkbox"
                checked={deed === 'cancel_with_undo'}
                onChange={({ currentTarget }) => setDeed(currentTarget.checked ? 'cancel_with_undo' : 'cancel')}
              />
              Also undo what it has done
            </label>
          )}
        </ForecastDialog>
      )}
    </div>
  );
}
