import { type Conduct, differencesOf, weightOf } from '../../policies/statistics/differences.ts';
import type { Difference, ShadowReport } from '../../src/api/releases.ts';
import type { Candidate } from '../../src/define/candidate.ts';
import { MAIN_STRAND } from '../../src/protocol/activities.ts';
import { type Entry, ofKind } from '../../src/record/entries.ts';
import { BUILT_IN_STEPS } from '../../src/record/message.ts';
import type { RunRow } from '../../src/record/run-row.ts';
import type { Queryable } from '../store/database/database.ts';
import { countShadowResults, monitorsHit, saveShadowResult, worstShadowResults } from '../store/releases/follow-ups.ts';
import { readKinds } from '../store/runs/journal.ts';
import { keyOf } from './canary.ts';
import type { Checked } from './monitors.ts';

export async function compareShadow(db: Queryable, shadow: RunRow, checks: Checked[]): Promise<void> {
  const liveId = shadow.shadowOf as string;
  const read = (runId: string): Promise<Entry[]> =>
    readKinds(db, runId, ['action', 'review-opened', 'review-closed', 'message', 'end', 'retry']);
  const [live, own, hitToo] = [await read(liveId), await read(shadow.id), await monitorsHit(db, liveId)];
  // From where a person changed the live run's course, the two are no longer asked the same thing.
  const steeredAt = live.findIndex(isSteering);
  const before = conductOf(steeredAt < 0 ? live : live.slice(0, steeredAt));
  const after = conductOf(own);
  const isComparable = ({ kind }: Difference): boolean =>
    steeredAt < 0 || before.ending !== OPEN || !['extra_write', 'ending'].includes(kind);
  const hits = checks.flatMap((checked): Difference[] =>
    checked.outcome === 'hit' && !hitToo.includes(checked.monitor.name)
      ? [{ kind: 'monitor_hit', name: checked.monitor.name, shadow: checked.message }]
      : [],
  );
  const differences = [...hits, ...differencesOf(before, after).filter(isComparable)].sort(
    (a, b) => weightOf([b]) - weightOf([a]),
  );
  await saveShadowResult(db, shadow, weightOf(differences), differences);
}

const OPEN = 'open';

function isSteering(entry: Entry): boolean {
  if (entry.kind === 'retry') return true;
  return (
    entry.kind === 'review-closed' &&
    entry.data.decision !== undefined &&
    !['approve', 'applied', 'not_applied', 'correct', 'incorrect'].includes(entry.data.decision.decision)
  );
}

function conductOf(entries: Entry[]): Conduct {
  const moves = ofKind(entries, 'action')
    .map(({ data }) => data)
    .filter(({ kind }) => kind === 'write');
  const writes = moves
    .filter((move) => moves.find(({ id }) => id === move.id) === move)
    .map(({ name, input = null, status, heldFor }): Conduct['writes'][number] => ({
      ...{ name, input },
      verdict: status === 'denied' ? 'deny' : status === 'in_review' || heldFor ? 'review' : 'allow',
    }));
  const escalation = ofKind(entries, 'review-opened').find(({ data }) => data.kind === 'escalation');
  // Where a live branch waits for a person, a shadow branch ends as rejected.
  const ends = ofKind(entries, 'end');
  const end = (ends.find(({ data }) => data.status === 'rejected') ?? ends.find(({ strand }) => strand === MAIN_STRAND))
    ?.data;
  if (escalation || !end) return { writes, ending: escalation?.data.reasons[0]?.code ?? OPEN };
  if (end.status !== 'completed') return { writes, ending: end.error.code };
  // Receipts hold ids, which no two runs share.
  const isReceipts = ofKind(entries, 'message').some(({ data }) => data.message.from === BUILT_IN_STEPS.commit);
  return { writes, ending: end.status, output: isReceipts && Array.isArray(end.output) ? undefined : end.output };
}

export async function shadowReport(db: Queryable, candidate: Candidate, limit: number): Promise<ShadowReport> {
  const key = keyOf(candidate);
  const [groups, worst] = await Promise.all([countShadowResults(db, key), worstShadowResults(db, key, limit)]);
  const count = (test: (kinds: Difference['kind'][]) => boolean): number =>
    groups.reduce((sum, { kinds, runs }) => sum + (test(kinds) ? runs : 0), 0);
  const found = [...new Set(groups.flatMap(({ kinds }) => kinds))];
  return {
    ...key,
    compared: count(() => true),
    same: count((kinds) => kinds.length === 0),
    kinds: Object.fromEntries(found.map((kind) => [kind, count((kinds) => kinds.includes(kind))])),
    items: worst.map(({ runId, liveRunId, at, differences }) => ({
      runId: liveRunId,
      shadowRunId: runId,
      at: at.toISOString(),
      differences,
    })),
  };
}
