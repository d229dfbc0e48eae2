// Sets apart what guards and checks of sources say of a watched agent's write, so that it is recorded and stops nothing.
import type { Concern } from '../../policies/verdict.ts';
import { afterRecheck, codesOf, enforcedIn, Watch, watchingOf, wouldHold } from '../../policies/watching.ts';
import type { Watched, WatchedReason } from '../../src/api/watching.ts';
import type { ActionRow } from '../../src/record/action-row.ts';
import { ofKind } from '../../src/record/entries.ts';
import type { RunRow } from '../../src/record/run-row.ts';
import type { Json } from '../../src/values/json.ts';
import type { Deployment } from '../runtime.ts';
import type { Queryable } from '../store/database/database.ts';
import { readKinds } from '../store/runs/journal.ts';
import type { GuardResults } from './guards.ts';
import type { Inspection } from './inspect.ts';
import { SOURCE_CHECKS } from './sources.ts';

export async function watchOn(
  db: Queryable,
  { policy }: Deployment,
  run: RunRow,
  { write }: Inspection,
): Promise<Watch> {
  const mayHaveBeenHeld =
    'status' in write && (write.cleared.length > 0 || !['approved', 'held'].includes(write.status));
  const entries = mayHaveBeenHeld && watchingOf(policy) ? await readKinds(db, run.id, ['action']) : [];
  const moves = ofKind(entries, 'action').flatMap(({ data }) =>
    data.id === write.id && data.status === 'in_review' ? [data] : [],
  );
  return new Watch(policy, run, write.agent, enforcedIn(moves));
}

interface Sorted extends Pick<GuardResults, 'objection' | 'concerns'> {
  /** Those that were watched, and what they would have done. */
  checks: string[];
  reasons: WatchedReason[];
}

export function sortGuards({ catalog }: Deployment, run: RunRow, watch: Watch, inspection: Inspection): Sorted {
  const { write, fired, objection, concerns, uncounted = [] } = inspection;
  if (!watch.guards) return { objection, concerns, checks: [], reasons: uncounted };
  const guards = Object.keys(catalog.find(run, 'action', write.name)?.spec.guards ?? {});
  const reasons = [...uncounted, ...concerns.filter(({ reason }) => watch.hasGuard(reason.code)).map(wouldHold)];
  // Guards run up to the first denial. A pinned field denies before any has run, and is no matter of tuning.
  const denier = objection && fired.at(-1);
  const isWatched = denier !== undefined && watch.hasGuard(denier);
  if (objection && isWatched) reasons.push({ verdict: 'deny', code: denier, message: objection.message });
  return {
    objection: isWatched ? undefined : objection,
    concerns: concerns.filter(({ reason }) => !watch.hasGuard(reason.code)),
    checks: [...guards, ...Object.values(SOURCE_CHECKS)].filter((name) => watch.hasGuard(name)),
    reasons,
  };
}

/** What to store with a write that goes on. `raised`: the concerns that are enforced on it now. */
export function recordOfWatch(
  { policy }: Deployment,
  row: ActionRow,
  { watched: now, raised, before }: { watched?: Watched; raised: Concern[]; before: Json },
): Partial<Pick<ActionRow, 'watched' | 'deniedOn'>> {
  if (!now && !row.watched) return {};
  // A proposed write may have been edited, so nothing that was said of it stands.
  const earlier = row.status === 'proposed' ? null : row.watched;
  const watched = afterRecheck(earlier, now, codesOf(raised.map(({ reason }) => reason))) ?? null;
  // A reason may quote this snapshot, which a recheck replaces.
  const mayQuote = policy.data.has(row.name) && row.deniedOn === null && watched && watched.verdict !== 'allow';
  return mayQuote ? { watched, deniedOn: before } : { watched };
}
