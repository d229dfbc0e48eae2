// What the API returns of candidates and monitors. Later releases may add fields and enum values.
import type { Json } from '../values/json.ts';

export const CANARY_METRICS = ['failures', 'denials', 'rejections', 'escalations', 'monitor_hits'] as const;

/** Of the runs on each side, how many met with this. Runs on one subject count once. */
export interface CanaryFigure {
  metric: (typeof CANARY_METRICS)[number];
  stable: { count: number; of: number };
  candidate: { count: number; of: number };
  /** How many times likelier the counts are if the candidate is worse. At 100 it is rolled back. */
  evidence: number;
}

export interface CandidateState {
  flow: string;
  version: string;
  shadow: number;
  canary: number;
  figures: CanaryFigure[];
  rolledBack?: { at: string; reason: string };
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
