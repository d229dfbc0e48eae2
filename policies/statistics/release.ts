// Whether a candidate is fit to promote, from its shadow runs, its canary and the monitors.
import type { CanaryFigure, CandidateState, Difference, MonitorCount, ReleaseVerdict } from '../../src/api/releases.ts';
import { STABLE } from '../../src/define/candidate.ts';
import { count } from '../../src/values/text.ts';
import { upperBound } from './binomial.ts';

/** A candidate looks safe once, at a risk of one in twenty, nothing goes wrong in 5 more runs of 100. */
const MARGIN = 0.05;
const RISK = 0.05;
/** So many trials in which nothing goes wrong show that. */
const CLEAN_TRIALS = Math.ceil(Math.log(RISK) / Math.log(1 - MARGIN));
/** A tenth of the evidence at which a canary is rolled back. */
const WARNING_EVIDENCE = 10;

type Kind = Difference['kind'];
const WRITES: Kind[] = ['extra_write', 'changed_write', 'missing_write'];
const COURSE: Kind[] = ['verdict', 'ending', 'output'];

export interface Evidence extends Omit<CandidateState, 'verdict'> {
  /** Shadow runs, by the kinds of difference that they have. */
  shadowRuns: { kinds: Kind[]; runs: number }[];
  monitors: MonitorCount[];
}

/** What one source says, in sentences. `gap`: why it shows too little. `assurance` counts only if there is none. */
interface Finding {
  warnings: string[];
  gap?: string;
  assurance?: string;
}

export function verdictOn(evidence: Evidence): ReleaseVerdict {
  if (evidence.rolledBack) return { status: 'rolled_back', reason: evidence.rolledBack.reason };
  const [shadow, canary, monitors] = [ofShadowRuns(evidence), ofCanary(evidence), ofMonitors(evidence)];
  const warnings = [shadow, canary, monitors].flatMap((finding) => finding?.warnings ?? []);
  if (warnings.length > 0) return { status: 'doubtful', reason: warnings.join(' ') };

  // Only a canary meets real targets and reviewers, so shadow runs cannot make up for one that has shown too little.
  const decisive = canary ?? shadow ?? { gap: 'It gets no runs: give it a share in "shadow" or "canary".' };
  const gaps = [decisive.gap, monitors.gap].filter(Boolean);
  if (gaps.length > 0) return { status: 'unproven', reason: gaps.join(' ') };
  const assurances = [canary?.assurance, shadow?.assurance, !canary && 'With no canary, none of its writes was real.'];
  return { status: 'safe', reason: assurances.filter(Boolean).join(' ') };
}

function ofShadowRuns({ shadow, shadowRuns }: Evidence): Finding | undefined {
  const total = (groups: Evidence['shadowRuns']): number => groups.reduce((sum, { runs }) => sum + runs, 0);
  const having = (some: Kind[]): number =>
    total(shadowRuns.filter(({ kinds }) => kinds.some((kind) => some.includes(kind))));
  const compared = total(shadowRuns);
  if (shadow === 0 && compared === 0) return undefined;
  const all = count(compared, 'shadow run');
  const [wrote, flagged, strayed] = [having(WRITES), having(['monitor_hit']), having(COURSE)];
  const inStraying = `In ${strayed} of ${all}, the gate's verdict, the ending or the answer's data differed.`;
  const warnings = [
    wrote > 0 && `In ${wrote} of ${all}, it proposed other writes than the live run.`,
    flagged > 0 && `A monitor flagged ${flagged} of ${all}, and not the live run.`,
    strayed > MARGIN * compared && inStraying,
  ].filter((warning) => warning !== false);
  if (upperBound(strayed, compared, RISK) > MARGIN) {
    const soFar = `Only ${all} ${compared === 1 ? 'has' : 'have'} been compared.`;
    return {
      warnings,
      gap: `${soFar} ${strayed > 0 ? inStraying : `It takes ${CLEAN_TRIALS} that agree with their live runs.`}`,
    };
  }
  const reworded = having(['wording']);
  const rest = [strayed > 0 && inStraying, reworded > 0 && `The wording differed in ${reworded}, which is not judged.`];
  return {
    warnings,
    assurance: [`All ${all} proposed the same writes as their live runs.`, ...rest].filter(Boolean).join(' '),
  };
}

function ofCanary({ canary, figures }: Evidence): Finding | undefined {
  if (canary === 0 && figures.length === 0) return undefined;
  const warnings = figures
    .filter(({ evidence }) => evidence >= WARNING_EVIDENCE)
    .map((figure) => `The canary leans to worse on ${describeFigure(figure)}`);
  const finished = figures[0]?.candidate.finished ?? 0;
  const subjects = count(finished, 'subject');
  if (finished < CLEAN_TRIALS)
    return { warnings, gap: `The canary has finished with ${subjects}, and it takes at least ${CLEAN_TRIALS}.` };
  const open = figures.find((figure) => worstExcess(figure) > MARGIN);
  if (open) return { warnings, gap: `The canary cannot yet rule out that it is worse on ${describeFigure(open)}` };
  return {
    warnings,
    assurance: `Over ${subjects}, the canary is at most ${MARGIN * 100} in 100 worse than the stable flow on any count.`,
  };
}

/**
 * An upper bound on how much more often it happens to the candidate, from the exact bound of each side, as Newcombe
 * combines them. Open runs may yet go wrong, so they count for the stable flow and not for the candidate.
 */
function worstExcess({ stable, candidate }: CanaryFigure): number {
  const trials = Math.max(candidate.finished ?? 0, candidate.count);
  const [own, usual] = [candidate.count / trials, stable.count / Math.max(stable.of, 1)];
  const above = upperBound(candidate.count, trials, RISK) - own;
  const below = usual - (1 - upperBound(stable.of - stable.count, stable.of, RISK));
  return own - usual + Math.hypot(above, below);
}

function ofMonitors({ flow, version, monitors }: Evidence): Finding {
  const on = (variant: string): MonitorCount[] =>
    monitors.filter((row) => row.flow === flow && row.variant === variant);
  // A monitor that also flags the stable flow is left to the canary's test, which allows for chance.
  const isNew = ({ monitor }: MonitorCount): boolean =>
    !on(STABLE).some((row) => row.monitor === monitor && row.hits > 0);
  const blind = on(version).find(({ errors, checked }) => errors > MARGIN * checked);
  return {
    warnings: on(version)
      .filter((row) => row.hits > 0 && isNew(row))
      .map(
        ({ monitor, hits, checked }) =>
          `The monitor "${monitor}" flagged ${hits} of its ${count(checked, 'live run')}, and none of the stable flow's.`,
      ),
    gap:
      blind &&
      `The monitor "${blind.monitor}" could not check ${blind.errors} of its ${count(blind.checked, 'live run')}.`,
  };
}

export function describeFigure({ metric, stable, candidate }: CanaryFigure): string {
  return `${metric}: ${candidate.count} of ${count(candidate.of, 'subject')} on the candidate, and ${stable.count} of ${stable.of} on the stable flow.`;
}
