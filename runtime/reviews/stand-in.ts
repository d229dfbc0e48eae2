// A drill's script plays every person around its runs, and has one token for them all.
import { requireOwnDrill } from '../../policies/access.ts';
import type { Caller } from '../../src/api/identity.ts';
import { BelayError } from '../../src/errors/errors.ts';
import type { RunRow } from '../../src/record/run-row.ts';
import { requireDrillsAllowed } from '../runs/drill-workers.ts';
import type { Queryable } from '../store/database/database.ts';

/**
 * The name under which a stand-in's decision is stored. It counts as a person of its own, so this throws `forbidden` for
 * anything but the caller's own run of a drill. The review's role is checked as for any other decision.
 */
export async function nameOfStandIn(db: Queryable, caller: Caller, run: RunRow, number: number): Promise<string> {
  if (!run.drillId) {
    const fix = 'Have another person decide it. In a test of your own, "faults: []" makes the run one of a drill.';
    throw new BelayError('forbidden', 'Only a run of a drill or a suite takes a stand-in for a reviewer.', { fix });
  }
  requireOwnDrill(caller, run, 'decide as a stand-in');
  await requireDrillsAllowed(db, 'play several reviewers', run);
  return `${caller.name} (stand-in ${number})`;
}
