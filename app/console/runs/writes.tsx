import { Fragment, type VNode } from 'preact';
import type { Run } from '../../../src/api/resources.ts';
import { inWords, type WriteSummary } from '../../../src/api/writes.ts';
import { Badge } from '../parts/badge.tsx';
import { isSimulated, NEVER_WRITTEN } from '../releases/shadow-run.tsx';
import { plainTitle } from '../text/values.ts';
import { UndoControl } from '../undo/undo-control.tsx';
import { noteOn } from '../undo/undo-note.ts';
import { WatchedNote } from '../watching/watched.tsx';

/** What the run has written and what it has not. Earlier tries at a write are left to the timeline. */
export function Writes({ run }: { run: Run }): VNode {
  const groups = inWords(run.writes, run.mode).filter(([, writes]) => writes.length > 0);
  const { made, inDoubt, undone } = run.writes;
  return (
    <section class="sheet padded run-writes">
      <h2>Actions</h2>
      {made.length + inDoubt.length + undone.length === 0 && (
        <p class="muted">{run.closedAt ? 'Nothing was written.' : 'Nothing has been written so far.'}</p>
      )}
      {groups.map(([words, writes]) => (
        <Fragment key={words}>
          <h3>{words}</h3>
          <ul class="actions">
            {writes.map((write, index) => (
              <Write key={write.id ?? index} run={run} write={write} />
            ))}
          </ul>
        </Fragment>
      ))}
    </section>
  );
}

function Write({ run, write }: { run: Run; write: WriteSummary }): VNode {
  const action = run.actions.find(({ id }) => id === write.id);
  const { error } = action ?? write;
  const note = noteOn(action ?? write);
  const isReal = !isSimulated(run, write);
  return (
    <li>
      <div>
        <bdi>{plainTitle(action ?? write)}</bdi>
        {note && <p class="caption">{note}</p>}
        <WatchedNote watched={action?.watched} />
      </div>
      {action && isReal && <UndoControl action={action} />}
      {!action && isReal && <Badge status={[error ? 'Never sent' : 'Proposed', 'plain']} />}
      {!isReal && <Badge status={NEVER_WRITTEN} />}
    </li>
  );
}
