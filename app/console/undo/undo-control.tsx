import { Undo2 } from 'lucide-preact';
import type { VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import type { ActionRecord } from '../../../src/api/resources.ts';
import { SECOND_MS } from '../../../src/time/duration.ts';
import { get, pathOf, post } from '../data/api.ts';
import { useMe, useNowMs } from '../data/identity.ts';
import { Badge } from '../parts/badge.tsx';
import { TimeLeft } from '../parts/time.tsx';
import { Value } from '../parts/value.tsx';
import { ForecastDialog } from '../runs/forecast-dialog.tsx';
import { actionStatus } from '../text/statuses.ts';
import { plainTitle } from '../text/values.ts';

/** A write's status, with its countdown and its button while it can be taken back. */
export function UndoControl({ action: given }: { action: ActionRecord }): VNode {
  const me = useMe();
  const nowMs = useNowMs();
  const [read, setRead] = useState<ActionRecord>();
  const [isAsking, setAsking] = useState(false);
  const action = read && read.updatedAt >= given.updatedAt ? read : given;
  const isHeld = action.status === 'held';
  const isUndoing = action.status === 'applied' && action.undoId !== undefined;
  const until = isHeld ? action.holdUntil : action.status === 'applied' && !isUndoing ? action.undoUntil : undefined;
  const isInTime = until !== undefined && Date.parse(until) > nowMs;

  const isChanging =
    isUndoing || (isHeld && !isInTime) || (read !== undefined && ['approved', 'executing'].includes(action.status));
  useEffect(() => {
    if (!isChanging) return undefined;
    const poll = setInterval(
      () => void get<ActionRecord>(pathOf('actions', action.id)).then(setRead, () => {}),
      SECOND_MS,
    );
    return () => clearInterval(poll);
  }, [isChanging]);

  return (
    <div class="undo-control">
      {isInTime && <TimeLeft until={until} />}
      {isInTime && me.permissions.includes('undo') && (
        <button type="button" class="button small" onClick={() => setAsking(true)}>
          <Undo2 /> {isHeld ? 'Withdraw' : 'Undo'} <span class="unseen">{plainTitle(action)}</span>
        </button>
      )}
      <span role="status">
        <Badge status={isUndoing ? ['Being undone', 'accent'] : actionStatus(action.status)} />
      </span>
      {isAsking && <Confirmation action={action} onAsked={setRead} onClose={() => setAsking(false)} />}
    </div>
  );
}

function Confirmation(props: {
  action: ActionRecord;
  onAsked: (action: ActionRecord) => void;
  onClose: () => void;
}): VNode {
  const { action, onAsked, onClose } = props;
  const verb = action.status === 'held' ? 'Withdraw' : 'Undo';
  return (
    <ForecastDialog
      {...{ runId: action.runId, actionId: action.id, deed: 'undo', onClose }}
      {...{ heading: `${verb} this?`, confirm: `${verb} it`, decline: 'Keep it' }}
      send={() => post<ActionRecord>(`${pathOf('actions', action.id)}/undo`).then(onAsked)}
    >
      <p class="lead">
        <bdi>{plainTitle(action)}</bdi>
      </p>
      {verb === 'Withdraw' && <p class="muted">It has not been sent yet, and then never will be.</p>}
      {verb === 'Undo' && action.before !== undefined && (
        <section>
          <h3>How things stood before it</h3>
          <div class="panel">
            <Value value={action.before} />
          </div>
        </section>
      )}
    </ForecastDialog>
  );
}
