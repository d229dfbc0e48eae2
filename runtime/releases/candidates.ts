// What people are told of a candidate: how it stands, and what a rollback would do.
import { verdictOn } from '../../policies/statistics/release.ts';
import type { CandidateState, RollbackPreview } from '../../src/api/releases.ts';
import type { Candidate } from '../../src/define/candidate.ts';
import { count } from '../../src/values/text.ts';
import type { Runtime } from '../runtime.ts';
import { countOpenRuns, findCanary } from '../store/releases/canaries.ts';
import { countShadowResults, monitorCounts } from '../store/releases/follow-ups.ts';
import { keyOf } from './canary.ts';

export async function candidateState({ db }: Runtime, candidate: Candidate): Promise<CandidateState> {
  const { shadow = 0, canary = 0 } = candidate;
  const key = keyOf(candidate);
  const [row, shadowRuns, monitors] = await Promise.all([
    findCanary(db, key),
    countShadowResults(db, key),
    monitorCounts(db),
  ]);
  const { figures = [], rolledBackAt, reason } = row ?? {};
  const rolledBack = rolledBackAt ? { at: rolledBackAt.toISOString(), reason: reason ?? '' } : undefined;
  const state = { ...key, shadow, canary, figures, rolledBack };
  return { ...state, verdict: verdictOn({ ...state, shadowRuns, monitors }) };
}

export async function previewRollback({ db }: Runtime, candidate: Candidate): Promise<RollbackPreview> {
  const key = keyOf(candidate);
  const [row, openRuns] = await Promise.all([findCanary(db, key), countOpenRuns(db, key)]);
  const share = `${Number(((candidate.canary ?? 0) * 100).toFixed(2))}%`;
  const takesRuns = candidate.canary && !row?.rolledBackAt;
  const consequences = [
    takesRuns
      ? `New runs all go to the stable flow. The candidate takes ${share} of them until then.`
      : 'New runs all go to the stable flow already.',
    openRuns > 0
      ? `${count(openRuns, 'open run')} will finish on the candidate, and can still write. Cancel any that should not.`
      : 'No run is open on the candidate.',
    'Nothing that it has written is undone, and its failed runs cannot be retried while it is in the config.',
    ...(candidate.shadow ? ['Its shadow runs go on, and write nothing.'] : []),
    'This is final for this version. To try again, deploy it under another.',
  ];
  return { ...key, openRuns, consequences };
}
