import { evidenceOfHarm, ROLLBACK_EVIDENCE } from '../../policies/statistics/canary.ts';
import { describeFigure } from '../../policies/statistics/release.ts';
import { CANARY_METRICS, type CanaryFigure } from '../../src/api/releases.ts';
import type { Candidate } from '../../src/define/candidate.ts';
import type { Catalog } from '../../src/define/catalog.ts';
import { BelayError } from '../../src/errors/errors.ts';
import { limits } from '../../src/limits.ts';
import type { RunOrigin } from '../../src/record/run-row.ts';
import { draw } from '../../src/values/draw.ts';
import { suggest } from '../../src/values/text.ts';
import type { Runtime } from '../runtime.ts';
import {
  type CanaryKey,
  type Cohort,
  claimCheck,
  cohortsOf,
  findCanary,
  markRolledBack,
  saveFigures,
} from '../store/releases/canaries.ts';
import type { Placement } from '../store/runs/runs.ts';
import { publish } from '../store/webhooks/events.ts';

export function candidateOf({ candidates }: Catalog, flow: string): Candidate {
  const candidate = candidates.get(flow);
  if (candidate) return candidate;
  const fix =
    candidates.size > 0 ? suggest(flow, [...candidates.keys()]) : 'List one under "candidates" in the config.';
  throw new BelayError('not_found', `The flow ${JSON.stringify(flow)} has no candidate.`, { fix });
}

export function keyOf({ flow, version }: Candidate): CanaryKey {
  return { flow: flow.name, version };
}

/** A subject stays on its side, and on the candidate's also when the share is raised. */
export async function drawForCanary(
  { db, catalog }: Runtime,
  run: Pick<RunOrigin, 'flow' | 'id' | 'tenant' | 'subject'>,
): Promise<Placement> {
  const candidate = catalog.candidates.get(run.flow);
  if (!candidate?.canary || (await findCanary(db, keyOf(candidate)))?.rolledBackAt) return {};
  const { version, canary: canaryShare } = candidate;
  const isDrawn = draw('canary', run.flow, version, run.tenant, run.subject ?? run.id) < canaryShare;
  return { canary: version, canaryShare, ...(isDrawn && { variant: version }) };
}

/** Rolls back each canary that is worse beyond chance. */
export async function watchCanaries(runtime: Runtime): Promise<void> {
  const { db, catalog } = runtime;
  for (const candidate of catalog.candidates.values()) {
    const key = keyOf(candidate);
    if (!candidate.canary || !(await claimCheck(db, key, limits.canaryCheckMs))) continue;
    const figures = figuresOf(await cohortsOf(db, key, limits.canaryRuns));
    await saveFigures(db, key, figures);
    const worse = figures.filter(({ evidence }) => evidence >= ROLLBACK_EVIDENCE);
    if (worse.length > 0) await rollBack(runtime, candidate, worse.map(describeFigure).join(' '));
  }
}

function figuresOf(cohorts: Cohort[]): CanaryFigure[] {
  return CANARY_METRICS.map((metric) => {
    const side = (isCandidate: boolean): CanaryFigure['stable'] => {
      const own = cohorts.filter((cohort) => cohort.isCandidate === isCandidate);
      const total = (what: keyof Cohort['counts']): number => own.reduce((sum, { counts }) => sum + counts[what], 0);
      return { count: total(metric), of: total('all'), finished: total('finished'), runs: total('runs') };
    };
    const tallies = cohorts.map(({ share, isCandidate, counts }) => ({
      share,
      ...(isCandidate ? { stable: 0, candidate: counts[metric] } : { stable: counts[metric], candidate: 0 }),
    }));
    return { metric, stable: side(false), candidate: side(true), evidence: Number(evidenceOfHarm(tallies).toFixed(2)) };
  });
}

/** New runs go to the stable flow from now on. Those that are open finish where they began. */
export async function rollBack({ db, log }: Runtime, candidate: Candidate, reason: string): Promise<void> {
  const key = keyOf(candidate);
  await db.transaction(async (tx) => {
    if (!(await markRolledBack(tx, key, reason))) return;
    await publish(tx, 'canary.rolled_back', { data: { ...key, reason } });
    log.warn({ ...key, reason }, 'A canary was rolled back');
  });
}
