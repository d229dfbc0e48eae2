// What the API returns of candidates and monitors. Later releases may add fields and enum values.
import type { Json } from '../values/json.ts';
import { count } from '../values/text.ts';

export const CANARY_METRICS = ['failures', 'denials', 'rejections', 'escalations', 'monitor_hits'] as const;

/** Runs on one subject are drawn together, so they count once. A run with no subject counts as one. */
export interface CanarySide {
  /** The subjects that met with the metric. */
  count: number;
  /** All subjects. */
  of: number;
  /** The subjects that have no open run. */
  finished?: number;
  runs?: number;
}

export interface CanaryFigure {
  metric: (typeof CANARY_METRICS)[number];
  stable: CanarySide;
  candidate: CanarySide;
  /** How many times likelier the counts are if the candidate is worse. At 100 it is rolled back. */
  evidence: number;
}

/** How many runs are behind the figures, in words. */
export function canaryTraffic([figure]: CanaryFigure[]): string {
  const unit = 'Runs on one subject count once, and a run with none counts as a subject.';
  if (!figure) return unit;
  const had = ({ runs, of }: CanarySide): string =>
    `${runs === undefined ? 'runs' : count(runs, 'run')} on ${count(of, 'subject')}`;
  return `The candidate has had ${had(figure.candidate)}, and the stable flow ${had(figure.stable)}. ${unit}`;
}

export const RELEASE_STATUSES = ['safe', 'unproven', 'doubtful', 'rolled_back'] as const;

export interface ReleaseVerdict {
  /** `unproven`: nothing is wrong so far, on too little evidence. `doubtful`: something calls for a look. */
  status: (typeof RELEASE_STATUSES)[number];
  reason: string;
}

/** What people are shown for each status. */
export const RELEASE_WORDS: Record<ReleaseVerdict['status'], string> = {
  safe: 'Looks safe',
  unproven: 'Too little evidence',
  doubtful: 'Needs a look',
  rolled_back: 'Rolled back',
};

export interface Rollback {
  /** It is refused if the flow's candidate is another by now. */
  version?: string;
  /** Recorded beside the caller's name. */
  reason?: string;
}

export interface RollbackPreview {
  flow: string;
  version: string;
  /** They finish on the candidate. */
  openRuns: number;
  /** What will follow, in sentences. */
  consequences: string[];
}

export interface CandidateState {
  flow: string;
  version: string;
  shadow: number;
  canary: number;
  figures: CanaryFigure[];
  rolledBack?: { at: string; reason: string };
  verdict: ReleaseVerdict;
}

/** The worst first. */
export const DIFFERENCE_KINDS = [
  ...(['extra_write', 'changed_write', 'missing_write', 'monitor_hit', 'verdict'] as const),
  ...(['ending', 'output', 'wording'] as const),
];

export interface Difference {
  /** `wording`: only free text differs, as it does between two runs of one model. */
  kind: (typeof DIFFERENCE_KINDS)[number];
  /** The action or the monitor. */
  name?: string;
  /** The fields that differ. */
  fields?: string[];
  live?: Json;
  shadow?: Json;
}

export interface ShadowReport {
  flow: string;
  version: string;
  compared: number;
  /** Runs that differ in nothing. Other words may mean something else, so they count as a difference. */
  same: number;
  /** By kind, the runs that have such a difference. */
  kinds: Partial<Record<Difference['kind'], number>>;
  /** The runs that differ, the worst first. */
  items: { runId: string; shadowRunId: string; at: string; differences: Difference[] }[];
}

export interface MonitorCount {
  monitor: string;
  flow: string;
  variant: string;
  checked: number;
  hits: number;
  /** Checks that threw or timed out, and so showed nothing. */
  errors: number;
}
